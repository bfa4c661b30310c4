import base64
import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from closure_theory import audit_latent
from closure_theory.cli import main
from validation.calibration.planted_latents import Planted


@pytest.fixture
def arrays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, planted = np.random.default_rng(0), Planted(40, 60, 6, 0.8)
    z, state = planted.draw(2, rng)
    arrays = {"z": z, "state": state, "h": state[..., :1], "a": planted.draw(0, rng)[0], "b": planted.draw(0, rng)[0]}
    np.savez("run.npz", **arrays)
    return arrays


def run(arguments):
    return CliRunner().invoke(main, ["audit", *arguments.split()])


def test_json_equals_the_python_call(arrays):
    printed = json.loads(run("run.npz --latent z --closure state --recurrent h --null a --null b --json").stdout)
    nulls = [audit_latent(arrays[name], arrays["state"]) for name in "ab"]
    expected = audit_latent(
        arrays["z"], arrays["state"], recurrent=arrays["h"], null_runs=nulls, names=printed["names"]
    )
    assert printed == expected.to_dict()
    assert printed["rank"] == 2


def test_a_horizon_estimates_the_closure(arrays):
    assert "holds 2 of the closure's 4" in run("run.npz --latent z --observations state --horizon 3").stdout


def test_the_report_stands_alone_and_keeps_names_as_text(arrays, tmp_path):
    table = pd.DataFrame(arrays["state"].reshape(-1, 4), columns=["s<script>", "s$a$", "sθ", "s&"])
    table.assign(episode=np.repeat(np.arange(40), 60)).to_csv("log.csv", index=False)
    np.save("z.npy", arrays["z"].reshape(-1, 6))
    assert run("log.csv --latent z.npy --closure s* --seed 7 --report out.html").exit_code == 0
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "holds 2 of" in page
    assert "s&lt;script&gt;" in page
    assert "sθ" in page
    assert re.search(r"seed\s*</td><td>7", page)
    assert not re.search("<script|<link|http", page)
    pictures = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    assert [b"<svg" in base64.b64decode(picture) for picture in pictures] == [True, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "either --closure"),
        ("--closure state --query h", "go with --horizon"),
        ("--closure state --null a", "at least twice"),
        ("--closure state --report run.npz", ".html"),
        ("--closure missing", "missing"),
        ("--closure state --folds 2", "folds"),
    ],
)
def test_mistakes_get_one_message(arrays, options, message):
    result = run(f"run.npz --latent z {options}")
    assert isinstance(result.exception, SystemExit)
    assert message in result.stderr
