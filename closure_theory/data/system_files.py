"""A linear system's matrices from a .mat, .npz or .json file."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from closure_theory.data.arrays import read_arrays, reading
from closure_theory.data.episodes import listed
from closure_theory.numerics.checks import EPS, Array, as_covariance, as_finite, as_matrix, require_memory

EXAMPLE = Path(__file__).with_name("example_system.json")

_COVARIANCES = ("Q", "R", "state_cov", "action_cov", "observation_cov")
_KEYS = ("A", "B", "C", "D", "E", "policy", "observation", "Ts", "dt", *_COVARIANCES)


@dataclass(frozen=True)
class SystemFile:
    """Keyword arguments for `closure_spectrum`, and what was assumed in reading them."""

    arguments: dict[str, Any]
    notes: tuple[str, ...]


def load_system(path: str | os.PathLike[str], *, dt: float | None = None) -> SystemFile:
    """Read a system, for use as `closure_spectrum(**system.arguments, H=10)`.

    Args:
        path: a .mat, .npz or .json file with A and C, and optionally B, D, E, Q, R, Ts and the other options of
            `closure_spectrum`. Ts = 0 marks continuous time.
        dt: read the matrices in continuous time, sampled at this step.
    """
    path = Path(path)
    stored = _stored(path)
    names = _names(stored, path)
    notes = []
    # The model-reduction benchmarks store the factors of the two Gramians as S and R.
    if "R" in names and "S" in stored and "hsv" in stored:
        del names["R"]
        notes.append("R is left out: beside S and hsv it is a Gramian's factor, not a noise covariance.")
    values = {key: stored[name] for key, name in names.items()}
    matrices = {key: as_finite(value, key) for key, value in values.items() if value is not None}
    matrices = {key: matrix for key, matrix in matrices.items() if matrix.size}
    for key in ("A", "C"):
        if key not in matrices:
            raise ValueError(f"{path} has no matrix {key}; it holds {listed(list(stored), 20) or 'nothing'}")
    for key in matrices.keys() & _COVARIANCES:
        # MATLAB has no numbers or vectors, only 1 × n matrices. The stored type tells how much rounding to allow.
        matrices[key] = np.squeeze(matrices[key].astype(np.float32 if _is_single(values[key]) else float))
    unused = [name for name in stored if name not in names.values()]
    notes.insert(0, f"Read {', '.join(names.values())}{f'; left out {listed(unused)}' if unused else ''}.")
    matrices["A"] = as_matrix(matrices["A"], "A", columns=len(np.atleast_2d(matrices["A"])))
    if "E" in matrices:
        _remove_mass_matrix(matrices)
        notes.append("E is a mass matrix: the system is E⁻¹A, E⁻¹B.")
    step, note = _timebase(matrices, dt)
    return SystemFile({**matrices, "dt": step}, (*notes, note) if note else tuple(notes))


def _is_single(value: Any) -> bool:
    return getattr(value, "dtype", None) == np.float32


def _stored(path: Path) -> Mapping[str, Any]:
    suffix = path.suffix.lower()
    if suffix in (".mat", ".npz"):
        return read_arrays(path)
    if suffix != ".json":
        raise ValueError(f"{path} is not a system file: its name must end in .mat, .npz or .json")
    require_memory(10 * path.stat().st_size, f"reading {path}")
    with reading(path):
        content = json.loads(path.read_bytes())
    if not isinstance(content, dict):
        raise ValueError(f'{path} must hold one object, such as {{"A": [[0.9]], "C": [[1]]}}')
    return content


def _names(stored: Mapping[str, Any], path: Path) -> dict[str, str]:
    """Each key's name in the file, in any letter case and inside any struct. The exact name comes first."""
    names = {}
    for key in _KEYS:
        matches = [name for name in stored if name.rpartition("/")[2].strip().lower() == key.lower()]
        if "A" in stored and len(key) == 1:
            # In a saved workspace, a number called q or r beside the matrix A is a size or a loop's counter.
            matches = [name for name in matches if not name.islower() or np.size(stored[name]) > 1]
        if len(matches) > 1 and key not in matches:
            raise ValueError(f"{path} has several entries that could be {key}: {listed(matches)}. Keep one")
        if matches:
            names[key] = key if key in matches else matches[0]
    return names


def _remove_mass_matrix(matrices: dict[str, Any]) -> None:
    size = len(matrices["A"])
    E = as_matrix(matrices.pop("E"), "E", rows=size, columns=size)
    try:
        inverse = np.linalg.inv(E)
    except np.linalg.LinAlgError:
        inverse = np.full_like(E, np.inf)
    if not np.isfinite(inverse).all() or EPS * np.sum(abs(inverse) * abs(E.T), axis=1).max() > 1e-4:
        raise ValueError("E is singular, so the system has algebraic constraints; eliminate them first")
    matrices["A"] = np.linalg.solve(E, matrices["A"])
    if "B" in matrices:
        matrices["B"] = np.linalg.solve(E, as_matrix(matrices["B"], "B", rows=size))
    if "Q" in matrices:
        matrices["Q"] = inverse @ as_covariance(matrices["Q"], "Q", size) @ inverse.T


def _timebase(matrices: dict[str, Array], dt: float | None) -> tuple[float | None, str]:
    """The step at which to sample, or None for a discrete system, and what was assumed to decide that."""
    steps = [as_matrix(matrices.pop(key), key, rows=1, columns=1).item() for key in ("Ts", "dt") if key in matrices]
    if any(steps):
        if dt is not None:
            raise ValueError(f"the file's sampling step {max(steps):g} makes it discrete already; leave out dt")
        return None, "Discrete time, as the file's sampling step says."
    if dt is not None:
        return dt, ""
    A = matrices["A"]
    if not steps and (A.trace() >= 0 or "state_cov" in matrices or "policy" in matrices):
        return None, "Read as discrete time."
    poles = np.linalg.eigvals(A)
    speeds = abs(poles)
    if not steps and poles.real.max() >= 0:
        return None, "Read as discrete time."
    if not steps and speeds.max() <= 1 + 1e-9:
        return None, "Read as discrete time. A is stable in continuous time too; if that is meant, give a step (dt)."
    if not speeds.any():
        raise ValueError("the file is in continuous time; give the step (dt) at which to sample it")
    step = float(f"{1 / math.sqrt(speeds.max() * speeds[speeds > 0].min()):.1g}")
    reason = "the file's sampling step is 0" if steps else "A is stable only so"
    return step, f"Read as continuous time, since {reason}. The step lies amid its time constants; set it with dt."
