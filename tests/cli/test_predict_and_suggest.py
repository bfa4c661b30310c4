import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from closure_theory.ceiling import load_targets, predict_allocation_from_data
from closure_theory.cli import main
from closure_theory.data import load_episodes
from closure_theory.spectrum import simulate


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Two slow, faint channels that matter, and two fast, loud ones that do not."""
    monkeypatch.chdir(tmp_path)
    x = simulate(np.diag([0.9, 0.8, 0, 0]), np.eye(4), 3000, Q=[0.19, 0.36, 16, 9], rng=0).states.reshape(-1, 4)
    table = pd.DataFrame(x, columns=["a", "b", "c", "d"]).assign(goal=x[:, 0], reward=x[:, 0] + x[:, 1])
    table.assign(episode=np.arange(3000) // 1000).to_csv("run.csv", index=False)
    return table


def closure(line):
    return CliRunner().invoke(main, line.split())


def test_predict_gives_what_the_library_gives_and_counts_missing_steps(table, tmp_path):
    table.loc[5, "c"] = np.nan
    table.to_csv("run.csv", index=False)
    done = closure("predict run.csv --observations 0-3 --targets goal --width 2 --weight 3 --json --plot diagram.png")
    kept = table.dropna()
    expected = predict_allocation_from_data(kept[["a", "b", "c", "d"]], kept[["goal"]], width=2, weight=3)
    assert json.loads(done.stdout)["install_weights"] == pytest.approx(expected.install_weights)
    assert expected.install_weights == pytest.approx([9 - 1], rel=0.2)
    assert "Left out 1 step" in done.stderr and (tmp_path / "diagram.png").exists()


def test_suggested_targets_are_saved_and_can_be_priced(table):
    done = closure("suggest run.csv --horizon 3 --past 1 --observations a,b,c,d --query a,b --out targets.npz")
    assert "Train on 2 targets" in done.stdout
    assert [rows.shape for rows in load_targets("targets.npz").targets] == [(1000, 2)] * 3
    priced = "--suggested targets.npz --width 2 --weight 100 --json"
    assert json.loads(closure(f"predict run.csv --observations a,b,c,d {priced}").stdout)["rank"] == 2


def test_suggest_ranks_by_what_a_latent_lacks_or_reports_a_family_of_values(table):
    lacking = json.loads(closure("suggest run.csv -H 3 --past 1 --query a,b --latent goal --json").stdout)
    assert lacking["count"] == 1 and 0.5 < lacking["held_share"] < 0.7
    family = "suggest run.csv -H 3 --past 1 --query a,b --rewards reward --json --discounts"
    assert [json.loads(closure(f"{family} {gammas}").stdout)["usable_rank"] for gammas in ("0.9", "0,0.9")] == [1, 2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict run.csv --width 2", "give --targets"),
        ("predict run.csv --targets goal", "give --width"),
        ("predict run.csv --targets goal --width 0", "width must be"),
        ("suggest run.csv -H 2 --out other.npz", "replaces only earlier targets"),
        ("suggest run.csv -H 2 --out targets.csv", "does not end in .npz"),
        ("suggest run.csv -H 2 --discounts 0.9 --count 2", "takes no --latent"),
        ("suggest run.csv -H 2 --discounts high", "not a valid float"),
    ],
)
def test_a_mistake_gets_one_message(table, line, message):
    np.savez("other.npz", precious=np.ones(3))
    done = closure(line)
    assert done.exit_code and message in done.stderr and not done.stdout


def test_saved_targets_are_also_a_second_file_whose_padding_is_left_out(table):
    closure("suggest run.csv --horizon 30 --past 1 --observations a,b,c,d --query a,b --out targets.npz")
    ways = ("--suggested targets.npz", "--targets targets.npz:targets")
    saved, chosen = (json.loads(closure(f"predict run.csv {way} --width 2 --json").stdout) for way in ways)
    assert saved["best_r2"] == pytest.approx(chosen["best_r2"]) and saved["names"] == chosen["names"]
    direct = predict_allocation_from_data(load_episodes("run.csv"), load_targets("targets.npz"), width=2)
    assert direct.best_r2 == pytest.approx(saved["best_r2"])
