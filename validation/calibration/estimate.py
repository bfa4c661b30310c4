"""How often `estimate_closure` finds a planted rank: `python -m validation.calibration.estimate`."""

import json
from pathlib import Path
from typing import Any

import click
import numpy as np
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from closure_theory import estimate_closure
from validation.calibration.planted_series import Setting

RESULT = Path(__file__).parents[1] / "results" / "calibration" / "estimate.json"
LAGS = 10

# Each setting with the share of exact ranks that it must reach, or None where it only maps the limits.
SETTINGS: dict[str, tuple[Setting, float | None]] = {
    "own future, 2,000 rows": (Setting(2000), 0.93),
    "own future, 20,000 rows": (Setting(20_000), 0.93),
    "slow nuisance, 2,000 rows": (Setting(2000, nuisance=0.98), 0.93),
    "slow nuisance, 20,000 rows": (Setting(20_000, nuisance=0.98), 0.93),
    "drifting variance, 2,000 rows": (Setting(2000, drift=0.5), 0.93),
    "drifting variance, 20,000 rows": (Setting(20_000, drift=0.5), 0.93),
    "coloured actions, 4,000 rows": (Setting(4000, actions="coloured"), 0.9),
    "discrete actions, 4,000 rows": (Setting(4000, actions="discrete"), 0.9),
    "400 episodes of 25 rows": (Setting(25, episodes=400), 0.9),
    "periodic component, 4,000 rows": (Setting(4000, periodic=True), 0.9),
    "heavy tails, 2,000 rows": (Setting(2000, tails=3), None),
    "strongly drifting variance, 2,000 rows": (Setting(2000, drift=1.0), None),
    "slower nuisance, 2,000 rows": (Setting(2000, nuisance=0.998), None),
    "second pair at ρ = 0.34, 2,000 rows": (Setting(2000, weak=0.6), None),
    "second pair at ρ = 0.18, 20,000 rows": (Setting(20_000, weak=0.35), None),
    "own future, 500 rows": (Setting(500), None),
}


def measure(name: str, rank: int, trials: int, seed: int) -> dict[str, Any]:
    """The shares of `trials` fresh data sets whose rank is found exactly, too high and too low."""
    setting, target = SETTINGS[name]
    rng = np.random.default_rng([seed, list(SETTINGS).index(name), rank])
    found = np.array([estimate_closure(H=LAGS, past=LAGS, **setting.draw(rank, rng)).rank for _ in range(trials)])
    shares = {"exact": found == rank, "over": found > rank, "under": found < rank}
    return {
        "setting": name,
        "rank": rank,
        **{k: round(float(v.mean()), 4) for k, v in shares.items()},
        "target": target,
    }


@click.command()
@click.option("--trials", default=300, help="Data sets for each setting and rank.")
@click.option("--seed", default=2027, help="Seeds below 100 were used to design the rule.")
@click.option("--only", default="", help="Run only the settings whose name contains this.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=RESULT)
def command(trials: int, seed: int, only: str, out: Path) -> None:
    """Measure how often the estimated rank is the planted one, and fail if a setting misses its target."""
    with threadpool_limits(1):
        rows = [
            measure(name, rank, trials, seed)
            for name, (setting, _) in SETTINGS.items()
            if only in name
            for rank in ((4,) if setting.weak else (2, 4) if setting.periodic else (0, 2, 4))
        ]
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(json.dumps({"trials": trials, "seed": seed, "lags": LAGS, "cells": rows}, indent=1) + "\n")
    click.echo(tabulate(rows, "keys", "github"))
    if missed := [row for row in rows if row["exact"] < (row["target"] or 0)]:
        raise click.ClickException(f"{len(missed)} of {len(rows)} cells miss their target")


if __name__ == "__main__":
    command()
