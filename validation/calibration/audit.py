"""`python -m validation.calibration.audit`: how often `audit_latent` finds the rank of a planted latent."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import click
import numpy as np
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from closure_theory import audit_latent
from validation.calibration.planted_latents import COORDINATES, Planted

RESULT = Path(__file__).parents[1] / "results" / "calibration" / "audit.json"

_EVERY_RANK = range(COORDINATES + 1)
# Each setting has its ranks and the share of exact answers to reach. Those with none show where the rule gives out.
SETTINGS = {
    "rotated": (Planted(100, 20, 16, 0.5), _EVERY_RANK, 0.95),
    "one-hot": (Planted(256, 8, 128, 0.95, classes=32), _EVERY_RANK, 0.95),
    "slow, 20 episodes": (Planted(20, 200, 32, 0.95), _EVERY_RANK, 0.95),
    "slow, one series": (Planted(1, 2000, 16, 0.98), _EVERY_RANK, 0.95),
    "slow and wide": (Planted(1, 2000, 256, 0.98), (0,), 0.95),
    "scalar": (Planted(100, 20, 1, 0.95), (1,), 0.95),
    "slow and weak": (Planted(1, 2000, 8, 0.98, strength=0.5), (0, 2, 4), None),
    "random walk": (Planted(1, 2000, 8, 0.9995, strength=0.99), (0, 2, 4), None),
}


def measure(name: str, rank: int, trials: int, seed: int) -> dict[str, Any]:
    """The shares of trials with the exact rank, too many and too few, and whose interval holds the true total R²."""
    planted, _, target = SETTINGS[name]
    rng = np.random.default_rng([seed, list(SETTINGS).index(name), rank])
    audits = [audit_latent(*planted.draw(rank, rng)) for _ in range(trials)]
    found = np.array([audit.rank for audit in audits])
    low, high = np.transpose([audit.total_r2_interval for audit in audits])
    total = planted.strength * rank / COORDINATES
    shares = {"exact": found == rank, "over": found > rank, "under": found < rank}
    shares["covered"] = (low <= total) & (total <= high)
    return {"setting": name, "rank": rank, **{key: hits.mean() for key, hits in shares.items()}, "target": target}


@click.command()
@click.option("--trials", default=200, help="Latents for each setting and rank.")
@click.option("--seed", default=2027, help="Seeds below 100 were used to design the rule.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=RESULT)
def command(trials: int, seed: int, out: Path) -> None:
    """Measure the installed rank of planted latents, and fail if a setting misses its target."""
    with threadpool_limits(1):
        rows = [measure(name, rank, trials, seed) for name, (_, ranks, _) in SETTINGS.items() for rank in ranks]
    settings = {name: dataclasses.asdict(planted) for name, (planted, _, _) in SETTINGS.items()}
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(json.dumps({"trials": trials, "seed": seed, "settings": settings, "cells": rows}, indent=1) + "\n")
    click.echo(tabulate(rows, "keys", "github"))
    if missed := [f"{row['setting']} at rank {row['rank']}" for row in rows if row["exact"] < (row["target"] or 0)]:
        raise click.ClickException(f"Below the target: {'; '.join(missed)}")


if __name__ == "__main__":
    command()
