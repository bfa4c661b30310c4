import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from closure_theory.data import load_episodes

VALUES = (np.random.default_rng(1).normal(size=(12, 2)) * [1, 3000]).round(2)
ROWS = "".join(f"{x},{y}\n" for x, y in VALUES)
CLEAN = "x,y\n" + ROWS
GROUPED = "x;y\n" + "".join(f"{x};{y:,}\n" for x, y in VALUES)

SPELLINGS = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": "  " + CLEAN.replace(",", "    ").replace("\n", " \n  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas between spaces": CLEAN.replace(",", " ").replace(".", ","),
    "thousands commas": GROUPED,
    "thousands points": GROUPED.translate(str.maketrans(",.", ".,")),
    "thousands spaces": GROUPED.translate(str.maketrans(",.", "\u00a0,")),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "typographic minus": CLEAN.replace("-", "−"),
    "title": "Test rig 4,\n,\n" + CLEAN,
    "export details": "Device,scope\nRate,100\n\n" + CLEAN,
    "units": "x,y\n(m),m/s\n" + ROWS,
    "groups": "sensors,\n" + CLEAN,
    "comments": "# made today\n" * 150 + CLEAN + "# the end\n",
    "numpy header": "# x y\n" + ROWS.replace(",", " "),
    "blank lines": CLEAN.replace("\n", "\n\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "bare separators below": CLEAN + ",\n,\n",
    "totals": CLEAN + "Total,12\n",
    "R": '"x" "y"\n' + "".join(f'"{i + 1}" {x} {y}\n' for i, (x, y) in enumerate(VALUES)),
    "another encoding": ("x,y,unit\n" + ROWS.replace("\n", ",°C\n")).encode("latin-1"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_reads_the_same_however_it_was_saved(write, spelling):
    episodes = load_episodes(write(SPELLINGS[spelling]))
    assert episodes.names["observations"] == ("x", "y")
    assert_array_equal(episodes.observations, [VALUES])


@pytest.mark.parametrize("text", [ROWS, "Glass furnace, run two\n" + ROWS.replace(",", "\t").replace("\n", "\t\n")])
def test_no_header_loses_no_row(write, text):
    episodes = load_episodes(write(text, "log.dat"))
    assert episodes.names["observations"] == ("column 0", "column 1")
    assert_array_equal(episodes.observations, [VALUES])


@pytest.mark.parametrize("index", [True, False])
def test_the_default_labels_of_pandas_are_not_data(write, index):
    assert_array_equal(load_episodes(write(pd.DataFrame(VALUES).to_csv(index=index))).observations, [VALUES])


def test_compressed(write):
    assert_array_equal(load_episodes(write(gzip.compress(CLEAN.encode()), "log.csv.gz")).observations, [VALUES])


@pytest.mark.parametrize("row", [0, 5])
@pytest.mark.parametrize("cell", ["", "NA", "nan", "n/a", "#DIV/0!", "null"])
def test_a_missing_cell_is_nan(write, row, cell):
    expected = VALUES.copy()
    expected[row, 0] = np.nan
    assert_array_equal(
        load_episodes(write(CLEAN.replace(f"\n{VALUES[row, 0]},", f"\n{cell},"))).observations, [expected]
    )


def test_a_row_of_empty_cells_is_a_lost_step_unless_a_clock_says_otherwise(write):
    frame = pd.DataFrame(VALUES, columns=["x", "y"])
    lost = load_episodes(write(frame.drop(4).reindex(frame.index).to_csv(index=False)))
    assert np.isnan(lost.observations[0]).all(axis=1).nonzero()[0].tolist() == [4]
    padded = frame.rename_axis("time").to_csv().replace("\n4,", "\n,,\n4,")
    assert_array_equal(load_episodes(write(padded)).observations, [VALUES])


def test_repeated_names_and_true_or_false(write):
    episodes = load_episodes(write("x,x,on\n" + ROWS.replace("\n", ",True\n", 11).removesuffix("\n") + ",NA\n"))
    assert episodes.names["observations"] == ("x", "x.1", "on")
    assert_array_equal(episodes.observations[0][:, 2], [1] * 11 + [np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("x,y\n", "no rows of numbers"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN + "1,2,3\n", r"data row 13 \('1,2,3'\) has 3 cells and the others have 2"),
        ("x,y\n1,2\n3\n" + ROWS, "data row 2 .* has 1 cell"),
        ("x,y\nabout 2,1\n" + ROWS, "data row 1 has 'about 2' in the numeric column 'x'"),
        (CLEAN + CLEAN, "data row 13 has 'x'"),
        ("x,y,z\n" + ROWS, "header 'x,y,z' has 3 names and its rows have 2 cells"),
        ("x\ty\n" + "1,234\t2\n5,678\t3\n" * 3, "has '1,234' in the numeric column 'x'"),
        ("x,y\n" + "5%,2\n6%,3\n" * 3, "has '5%' in the numeric column"),
        ("1," * 2_000_000, "Time must run down the rows"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_table_gets_a_message_with_the_cause(write, text, message):
    with pytest.raises(ValueError, match=message):
        load_episodes(write(text))
