import json
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from click.testing import CliRunner

from closure_theory import closure_spectrum
from closure_theory.cli import main

A, C = np.array([[0.5, 0.3], [-0.2, 0.7]]), np.array([[1.0, 0.5]])
E = np.array([[2.0, 1], [0, 4]])


def run(*arguments):
    return CliRunner().invoke(main, ["spectrum", *map(str, arguments)])


def save(path, content):
    if path.suffix == ".json":
        path.write_text(json.dumps(content, default=np.ndarray.tolist), encoding="utf-8-sig")
    elif path.suffix == ".npz":
        np.savez(path, **content)
    else:
        scipy.io.savemat(path, content)
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.json", {"A": A, "C": C[0], "Q": [1, 2], "R": 0.1, "B": None, "d": 3, "e": 2.7, "name": "plant"}),
        ("lower.npz", {"a": A, "c": C, "q": np.diag([1, 2]), "r": [[0.1]], "Ts": 0.01}),
        ("struct.mat", {"sys": {"A": scipy.sparse.csc_matrix(A), "C": C, "D": []}, "Q": [1, 2], "R": 0.1}),
        ("mass.mat", {"E": E, "A": E @ A, "C": C, "Q": E @ np.diag([1, 2]) @ E.T, "R": 0.1}),
        ("inputs.npz", {"E": E, "A": E @ A, "C": C, "B": E @ np.diag([1, 2**0.5]), "R": 0.1}),
    ],
)
def test_one_system_however_it_was_saved(tmp_path, name, content):
    printed = json.loads(run(save(tmp_path / name, content), "--horizon", 4, "--json").stdout)
    assert printed["correlations"] == pytest.approx(closure_spectrum(A, C, 4, [1, 2], 0.1).correlations)


def test_continuous_time_is_never_read_in_silence(tmp_path):
    path = save(tmp_path / "flow.json", {"A": [[-4]], "C": [[1]]})
    assert "Read as continuous time" in run(path, "-H", 1).stdout
    assert json.loads(run(path, "-H", 1, "--dt", 0.5, "--json").stdout)["correlations"] == pytest.approx([np.exp(-2)])
    assert "stable in continuous time too" in run(save(path, {"A": -0.5, "C": 1}), "-H", 1).stdout
    assert "sampling step is 0" in run(save(path, {"A": -0.5, "C": 1, "Ts": 0}), "-H", 1).stdout


@pytest.mark.parametrize("name", ["build", "CDplayer", "pde", "heat-disc"])
def test_slicot_files(reference, name):
    result = run(reference / "slicot" / f"{name}.mat", "--horizon", 20)
    assert result.exit_code == 0
    assert "R is left out" in result.stdout
    assert ("Read as continuous time" in result.stdout) == (name != "heat-disc")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"A": [[1.1]], "C": [[1]]}, "eigenvalue 1.1"),
        ({"A": A}, "has no matrix C"),
        ({"A": A, "C": C, "R": np.eye(2)}, "R must be a matrix of shape (1, 1)"),
        ({"A": A, "C": C, "E": [[1, 1], [1, 1]]}, "E is singular"),
        ({"A": A, "C": "one"}, "C must hold numbers"),
        ([1, 2], "must hold one object"),
    ],
)
def test_a_bad_file_gives_one_line(tmp_path, content, message):
    result = run(save(tmp_path / "bad.json", content), "--horizon", 3)
    assert result.exit_code == 1
    assert message in result.stderr
    assert len(result.output.splitlines()) == 1


def test_the_example_with_a_plot(tmp_path):
    result = run("--example", "--horizon", "inf", "--observed", "--plot", tmp_path / "out.png")
    assert result.stdout.splitlines()[-1].startswith("Closure rank 3")
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_loads_no_slow_library():
    code = (
        "import sys; from closure_theory.cli import main;"
        "main(['spectrum', '--example', '-H', '3'], standalone_mode=False);"
        "sys.exit(sorted({'torch', 'numba', 'pandas', 'matplotlib', 'sympy', 'h5py'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
