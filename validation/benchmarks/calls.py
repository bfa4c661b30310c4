"""Every call and command that no other area times: in a fresh process, warm, and warm at ten times the size.

Inputs are made with numpy alone wherever that can be done, so that a fresh process pays for every import.
"""

import contextlib
import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import closure_theory as ct
from validation.timing import Call, Comparison, best_seconds, peak_megabytes

Array = np.ndarray[Any, np.dtype[np.float64]]

_STEPS = 100


@dataclass(frozen=True)
class Case:
    """`prepare(size)` makes the input and returns the call to time. `title` has a place for the size."""

    title: str
    size: int
    prepare: Callable[[int], Call]


def _system(states: int) -> tuple[Array, Array, Array]:
    rng = np.random.default_rng(41)
    return (
        0.8 * rng.normal(size=(states, states)) / states**0.5,
        rng.normal(size=(states, 2)),
        rng.normal(size=(2, states)),
    )


def _log(rows: int, channels: int = 8) -> tuple[Array, Array]:
    """Episodes of four slow states, and noisy channels that mix them."""
    rng = np.random.default_rng(42)
    states = rng.normal(size=(rows // _STEPS, _STEPS, 4))
    for step in range(1, _STEPS):
        states[:, step] += np.array([0.95, 0.9, -0.8, 0.7]) * states[:, step - 1]
    return states, states @ rng.normal(size=(4, channels)) + rng.normal(size=(*states.shape[:2], channels))


def _on(make: Callable[[int], Any], call: Callable[..., object]) -> Callable[[int], Call]:
    def prepare(size: int) -> Call:
        inputs = make(size)
        return lambda: call(*inputs)

    return prepare


def _frames(rows: int) -> tuple[Array, Array]:
    return _log(rows, 1024)


def _integers(states: int) -> tuple[Any, Any]:
    A, _, C = _system(states)
    return np.rint(5 * A).astype(int), np.rint(C).astype(int)


def _covariances(channels: int) -> tuple[Array, Array, Array]:
    A, _, C = _system(channels)
    return A @ A.T + np.eye(channels), C / channels, np.eye(2)


def _sweep(seeds: int) -> tuple[dict[int, list[int]]]:
    return ({width: [min(width, 3)] * seeds for width in (1, 2, 3, 4, 6, 8, 12, 16)},)


def _models(anchors: int) -> tuple[dict[str, dict[str, Array]], dict[str, Array]]:
    rng = np.random.default_rng(43)
    errors = {f"model {index}": {"error": index * rng.random(anchors)} for index in range(1, 7)}
    return errors, {name: rng.normal(-index, size=20) for index, name in enumerate(errors)}


def _command(line: str, write: Callable[[int], object]) -> Callable[[int], Call]:
    def call() -> None:
        from closure_theory.cli import main

        with contextlib.redirect_stdout(io.StringIO()):
            main(line.split(), standalone_mode=False)

    def prepare(size: int) -> Call:
        write(size)
        return call

    return prepare


def _write_system(states: int) -> None:
    A, _, C = _system(states)
    Path("plant.json").write_text(json.dumps({"A": A.tolist(), "C": C.tolist()}))


def _write_log(rows: int) -> None:
    states, seen = _log(rows)
    np.savez("run.npz", obs=seen, state=states, z=np.tanh(seen[..., :6]), rewards=states.sum(axis=2))


CASES = [
    Case("horizon_sweep, {} states", 20, _on(_system, lambda A, _, C: ct.horizon_sweep(A, C, [1, 10, 100, np.inf]))),
    Case("balanced_reduction, {} states", 20, _on(_system, lambda *ABC: ct.balanced_reduction(*ABC, order=4))),
    Case("stationary_covariance, {} states", 20, _on(_system, lambda A, *_: ct.stationary_covariance(A))),
    Case("exact_rank, {} states", 2, _on(_integers, lambda A, C: ct.exact_rank(A, C))),
    Case("simulate, {:,} steps of 8 states", 20_000, lambda steps: lambda: ct.simulate(*_system(8)[::2], steps)),
    Case("value_span, {} states", 20, _on(_system, lambda A, _, C: ct.value_span(A, C, [0, 0.5, 0.9, 0.99]))),
    Case("reduced_rank_regression, {} channels", 100, _on(_covariances, lambda *c: ct.reduced_rank_regression(*c))),
    Case(
        "estimate_closure with a polynomial lift, and transform, {:,} × 4",
        5000,
        _on(_log, lambda states, _: ct.estimate_closure(states, 5, lift="polynomial").transform(states)),
    ),
    Case(
        "estimate_closure, {:,} frames of 1,024 pixels",
        500,
        _on(_frames, lambda states, frames: ct.estimate_closure(frames, 5, query=states, past=2).rank),
    ),
    Case(
        "suggest_targets given a latent, {:,} × 8",
        5000,
        _on(_log, lambda states, seen: ct.suggest_targets(seen, 10, latent=states[..., :2])),
    ),
    Case(
        "audit_latent with leakage and a hidden layer, {:,} × 8",
        3000,
        _on(_log, lambda states, seen: ct.audit_latent(seen, states, recurrent=states[..., :1], nonlinear=True)),
    ),
    Case(
        "audit_latent of an estimated closure, {:,} × 8",
        5000,
        _on(_log, lambda _, seen: ct.audit_latent(seen[..., :3], query=seen, H=10)),
    ),
    Case(
        "plateau_test and minimal_width, 8 widths × {} seeds",
        5,
        _on(_sweep, lambda sweep: (ct.plateau_test(sweep, 3, closure_rank=4), ct.minimal_width(sweep))),
    ),
    Case("compare_models, 6 models × {:,} anchors", 2000, _on(_models, lambda *both: ct.compare_models(*both))),
    Case("closure spectrum, {} states in JSON", 20, _command("spectrum plant.json -H 50", _write_system)),
    *(
        Case(f"closure {line}, {{:,}} rows", 5000, _command(line.replace(" ", " run.npz ", 1), _write_log))
        for line in (
            "estimate -H 10 --sweep --controls",
            "predict --targets state --width 2 --plot out.png",
            "audit --latent z --closure state --report out.html",
            "suggest -H 10 --discounts 0,0.9,0.99",
        )
    ),
]


def run() -> Iterator[Comparison]:
    root = Path(__file__).parents[2]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for index, case in enumerate(CASES):
            yield _cold(index, case, root)
            usual, large = (_warm(case, size) for size in (case.size, 10 * case.size))
            yield usual
            yield Comparison(
                large.case, large.seconds, note=f"{large.note}; {large.seconds / usual.seconds:.1f}× the time"
            )


def _cold(index: int, case: Case, root: Path) -> Comparison:
    call = f"from {__name__} import CASES; CASES[{index}].prepare({case.size})()"
    code = f"import sys; sys.path.insert(0, {str(root)!r}); {call}"
    (seconds,) = best_seconds(lambda: subprocess.run([sys.executable, "-c", code], check=True), budget=0)
    return Comparison(f"cold: {case.title.format(case.size)}", seconds, note="with Python's start and making the input")


def _warm(case: Case, size: int) -> Comparison:
    call = case.prepare(size)
    (seconds,) = best_seconds(call, budget=0.05) if size > case.size else best_seconds(call, call, budget=0.05)[1:]
    return Comparison(case.title.format(size), seconds, note=f"peak {peak_megabytes(call):.3g} MB")
