"""Explore a discrete environment, and turn its grids into indicators and query families."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from closure_theory.control.rollouts import collect_episodes, join_episodes, opened_envs
from closure_theory.control.simulators import MINIGRID_PREFIXES, EnvSource, import_simulator
from closure_theory.data.episodes import Episodes
from closure_theory.estimate.lifts import indicators
from closure_theory.numerics.checks import Array, require_memory, to_numpy

Grids = NDArray[np.intp]

_MOST_KINDS = 256


def explore(env: EnvSource, steps: int, episode_steps: int, rng: np.random.Generator) -> Episodes:
    """Uniformly random episodes with about `steps` steps in all. A MiniGrid id is observed in full."""
    parts: list[Episodes] = []
    with opened_envs(env, 1) as (simulator,):
        if isinstance(env, str) and env.startswith(MINIGRID_PREFIXES):
            wrappers = import_simulator("minigrid.wrappers")
            simulator = wrappers.ImgObsWrapper(wrappers.FullyObsWrapper(simulator))
        while steps > 0:
            parts.append(
                collect_episodes(simulator, math.ceil(steps / episode_steps), max_steps=episode_steps, rng=rng)
            )
            steps -= sum(len(frames) - 1 for frames in parts[-1].observations)
    return replace(join_episodes(parts), notes=())


def as_grids(episodes: Episodes) -> Grids:
    """All steps as (steps, height, width) codes from 0. A last axis of layers is folded into the code."""
    frames = [to_numpy(episode, "observations") for episode in episodes.observations]
    shape = episodes.frame_shape or frames[0].shape[1:]
    height, width = (1, math.prod(shape)) if len(shape) < 2 else shape[:2]
    cells = np.concatenate(frames)
    cells = cells.reshape(len(cells) * height * width, -1)
    if cells.dtype.kind == "f" and not (cells == cells.round()).all():
        raise ValueError("observations must be whole-number codes; estimate_closure takes continuous ones")
    codes = np.zeros(len(cells), np.intp)
    for layer in cells.T:
        levels, level = np.unique(layer, return_inverse=True)
        codes = np.unique(codes * len(levels) + level, return_inverse=True)[1]
    if codes.max() >= _MOST_KINDS:
        raise ValueError(f"cells take {codes.max() + 1:,} different values, and the limit is {_MOST_KINDS}")
    return codes.reshape(-1, height, width)


def contents(grids: Grids) -> Array:
    """An indicator for each cell and each content that it has at some steps and not at others."""
    flat = grids.reshape(len(grids), -1).astype(np.float64)
    levels = [np.unique(cell) if np.ptp(cell) else cell[:0] for cell in flat.T]
    one_hot, labels = indicators(levels, [""] * len(levels))
    require_memory(32 * len(flat) * len(labels), f"One-hot coding {len(flat):,} grids", "Use fewer steps")
    return one_hot(flat)


def changes(grids: Grids, starts: NDArray[np.intp]) -> Array:
    """Which cells differ from the step before; none do at the start of an episode."""
    changed = (grids != np.roll(grids, 1, axis=0)).reshape(len(grids), -1)
    changed[starts] = False
    return changed.astype(np.float64)


def positions(grids: Grids) -> Array:
    """The centroid of each kind of content, in cells from the middle of the grid; zero where there is none."""
    place = np.indices(grids.shape[1:]).reshape(2, -1).T - (np.array(grids.shape[1:]) - 1) / 2
    masks = (grids.reshape(len(grids), -1) == kind for kind in range(grids.max() + 1))
    return np.hstack([mask @ place / np.maximum(mask.sum(axis=1, keepdims=True), 1) for mask in masks])
