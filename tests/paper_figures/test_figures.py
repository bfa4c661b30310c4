"""The command, the gallery, and that what is drawn is what was recorded. CI draws every figure."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from closure_train.records import read_record, write_record
from paper_figures.__main__ import main
from paper_figures.gallery import gallery_page
from paper_figures.plate import FOLDERS, load_plate
from paper_figures.render import draw_plate, save_preview
from validation.claim import RESULTS, load_claim, with_seed

ROOT = Path(__file__).parents[2]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_each_of_the_first_papers_figures_has_one_file():
    numbered = {name[:5]: load_plate(name).title for name in FOLDERS if name.startswith("fig")}
    assert {key: title.split(".")[0] for key, title in numbered.items()} == {
        f"fig{number:02}": f"Figure {number}" for number in range(1, 15)
    }


def test_the_gallery_is_current():
    remedy = "run `python -m paper_figures --gallery docs`"
    assert (ROOT / "docs/figures.md").read_text(encoding="utf-8") == gallery_page(RESULTS), remedy
    assert {path.stem for path in (ROOT / "docs/images").glob("*.png")} == set(FOLDERS), remedy


def test_a_figure_is_saved_twice_with_its_caption_and_without_torch(tmp_path):
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "from paper_figures import __main__, plate\n"
        "[plate.load_plate(name) for name in plate.FOLDERS]\n"
        "__main__.main()"
    )
    subprocess.run([sys.executable, "-c", script, "1", "--out", tmp_path / "new"], cwd=ROOT, check=True)
    pdf, png = sorted((tmp_path / "new").iterdir())
    assert pdf.name == "fig01-overview.pdf" and pdf.read_bytes().startswith(b"%PDF")
    with Image.open(png) as image:
        assert image.info["Description"] == load_plate("fig01-overview").caption
    save_preview(png, tmp_path / "small.png")
    assert (tmp_path / "small.png").stat().st_size < png.stat().st_size


def test_dots_follow_the_records_and_predictions_do_not(tmp_path):
    planted = [0, 3, 1, 1, 2]
    for cell, rank in zip(load_claim("staircase").cells("full").values(), planted, strict=True):
        record = read_record(with_seed(cell, 1), RESULTS)
        record["result"]["rank"] = rank
        write_record(with_seed(cell, 1), record, tmp_path)
    prediction, dots, *_ = draw_plate(load_plate("fig01-overview"), tmp_path).axes[1].lines
    assert dots.get_ydata().tolist() == planted
    assert np.unique(prediction.get_ydata()).tolist() == [0, 1, 2, 3, 4]
    assert draw_plate(load_plate("fig12-threshold"), tmp_path).axes[2].texts[0].get_text() == "needs two seeds"


def test_missing_records_are_named_and_the_other_figures_still_drawn(tmp_path):
    result = run("fig1", "allocation", "--results", tmp_path / "none", "--out", tmp_path)
    assert result.exit_code == 1
    assert "fig01-overview: records are missing; run `python -m validation run staircase " in result.output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["allocation.pdf", "allocation.png"]


@pytest.mark.parametrize("name", ["15", "0", "nonsense", ""])
def test_an_unknown_figure_is_refused(name, tmp_path):
    result = run(name, "--out", tmp_path / "out")
    assert result.exit_code == 2 and "choose from fig01-overview" in result.output
    assert not (tmp_path / "out").exists()
