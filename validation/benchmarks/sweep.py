"""A sweep's cost per cell, beside the same RSSM in plain eager torch with convolution layers, one cell at a time."""

import subprocess
import sys
from collections.abc import Callable, Iterator

from validation.timing import Comparison, best_seconds, compare

_PEER = "plain eager torch"
_CELLS = 12


def run() -> Iterator[Comparison]:
    import torch

    from closure_train import Testbed, blobs, fit, make_recipe, sweep, vectors
    from validation import plain_rssm

    torch.set_num_threads(1)

    def swept(testbed: Testbed, preset: str, steps: int) -> Callable[[], object]:
        return lambda: sweep(testbed, seeds=range(3), recipe=preset, steps=steps, workers=1, progress=False)

    def plain_cell(testbed: Testbed, preset: str, steps: int) -> Callable[[], object]:
        return lambda: plain_rssm.audit(plain_rssm.train(testbed, make_recipe(preset, steps=steps)), testbed)

    # The first optimiser imports much of torch.
    fit(blobs(), 4, steps=1, progress=False).audit()
    plain_rssm.train(blobs(), make_recipe("pixels", steps=1))
    for case, testbed, preset, steps, target in [
        ("64 × 64 frames", blobs(), "pixels", 300, 3.0),
        ("128 × 128 frames", blobs(size=128), "pixels", 100, 3.0),
        ("vectors", vectors(), "vectors", 600, 3.0),
    ]:
        ours, plain = best_seconds(swept(testbed, preset, steps), plain_cell(testbed, preset, steps), budget=0)
        note = f"{steps} steps and the probe; a {_CELLS}th of a sweep of {_CELLS} cells"
        yield Comparison(f"one cell of a sweep, {case}", ours / _CELLS, _PEER, plain, target, note)

    recipe, logged = make_recipe("pixels", steps=100), blobs().episodes(64, 16)
    testbed_fit, logged_fit, plain = best_seconds(
        lambda: fit(blobs(), 4, recipe=recipe, device="cpu", progress=False),
        lambda: fit(logged, "query", recipe=recipe, device="cpu", progress=False),
        lambda: plain_rssm.train(blobs(), recipe),
        budget=0,
    )
    yield Comparison("fit one model, 64 × 64 testbed", testbed_fit, _PEER, plain, note="100 steps")
    yield Comparison("fit one model, logged 64 × 64 frames", logged_fit, _PEER, plain, note="100 steps")
    scorecard = [sys.executable, "-m", "validation", "scorecard"]
    yield compare("cold: the scorecard", lambda: subprocess.run(scorecard, check=True, capture_output=True), {})
