"""The whole audit beside scikit-learn's ridge probes, which give R² alone, over the same penalties."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold

from closure_theory import audit_latent, bellman_decomposition, operator_error
from closure_theory.numerics.checks import Array
from closure_theory.numerics.ridge import PENALTIES
from validation.calibration.planted_latents import Planted
from validation.timing import Comparison, best_seconds, compare

_PEER_SCRIPT = """
import sys, numpy as np
from sklearn.linear_model import RidgeCV
data = np.load(sys.argv[1])
x, y = (data[key].reshape(-1, data[key].shape[-1]) for key in ("z", "state"))
print(RidgeCV(np.logspace(-2, 8, 21), gcv_mode="svd", alpha_per_target=True).fit(x, y).best_score_)
"""


def run() -> Iterator[Comparison]:
    rng = np.random.default_rng(11)
    latent, closure = _drawn(Planted(200, 100, 1024, 0.9), rng)
    ours, ridge_cv, search = best_seconds(
        *(partial(call, latent, closure) for call in (audit_latent, _ridge_cv, _grouped_search))
    )
    yield Comparison("audit, 20,000 × 1,024", ours, "Ridge, grouped search", search, target=5)
    yield Comparison("audit, 20,000 × 1,024", ours, "RidgeCV", ridge_cv, target=2)

    one_hot = _drawn(Planted(1024, 8, 128, 0.95, classes=32), rng)
    for case, data in {"8,192 × 128 one-hot": one_hot, "500 × 8": _drawn(Planted(1, 500, 8, 0.5), rng)}.items():
        yield compare(
            f"audit, {case}", partial(audit_latent, *data), {"RidgeCV": partial(_ridge_cv, *data)}, budget=0.3
        )
    wide = _drawn(Planted(20, 50, 4096, 0.9, classes=64), rng)
    yield compare("audit, 1,000 × 4,096 one-hot", partial(audit_latent, *wide), {"RidgeCV": partial(_ridge_cv, *wide)})
    yield _cold_start(*one_hot)

    yield compare(
        "Bellman residual, 1,000,000", partial(bellman_decomposition, *rng.random((4, 10**6))), {}, budget=0.2
    )
    rolled, encoded = rng.standard_normal((2, 5000, 512))
    yield compare("operator error, 5,000 × 512", lambda: operator_error(rolled, encoded).intervals, {}, budget=0.2)


def _drawn(planted: Planted, rng: np.random.Generator) -> tuple[np.ndarray, Array]:
    latent, closure = planted.draw(2, rng)
    return latent.astype(np.float32), closure


def _rows(episodes: np.ndarray) -> np.ndarray:
    return episodes.reshape(-1, episodes.shape[-1])


def _ridge_cv(latent: np.ndarray, closure: Array) -> object:
    x, y = _rows(latent), _rows(closure)
    # The faster of its two solvers for each shape.
    mode = "svd" if len(x) > x.shape[1] else "eigen"
    return RidgeCV(len(x) * PENALTIES, gcv_mode=mode, alpha_per_target=True).fit(x, y)


def _grouped_search(latent: np.ndarray, closure: Array) -> object:
    x, y, groups = _rows(latent), _rows(closure), np.repeat(np.arange(len(latent)), latent.shape[1])
    search = GridSearchCV(Ridge(), {"alpha": len(x) * PENALTIES}, cv=GroupKFold(5), refit=False)
    with warnings.catch_warnings(action="ignore"):
        return search.fit(x, y, groups=groups)


def _cold_start(latent: np.ndarray, closure: Array) -> Comparison:
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "run.npz")
        np.savez(path, z=latent, state=closure)
        ours = ["from closure_theory.cli import main; main()", "audit", path, "--latent", "z", "--closure", "state"]
        ours_call, peer_call = (
            partial(subprocess.run, [sys.executable, "-c", *arguments], check=True, capture_output=True)
            for arguments in (ours, [_PEER_SCRIPT, path])
        )
        return compare("closure audit, cold start, 8,192 × 128", ours_call, {"RidgeCV script": peer_call})
