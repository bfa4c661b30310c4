"""Line up several kinds of per-step data, such as observations, actions and a latent, episode by episode."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.results import counted

Series = list[NDArray[Any]]

_MOST_GROUPS = 64


def aligned(roles: Mapping[str, Sequence[NDArray[Any]]]) -> dict[str, Series]:
    """Every role as episodes of the same lengths, or an error that names the first difference.

    A role may be stored with its episodes end to end, or as (episodes, steps) if it has one number a step.
    "actions" may lack the row after each last observation, which becomes NaN.
    """
    first = next(iter(roles))
    divided = first if len(roles[first]) > 1 else max(roles, key=lambda role: len(roles[role]))
    lengths = [len(episode) for episode in roles[divided]]
    matched = {role: _divided(episodes, lengths, lengths_first=divided == first) for role, episodes in roles.items()}
    return {role: _like(matched[first], first, episodes, role) for role, episodes in matched.items()}


def as_one_episode_if_frames(data: Any, name: str, other: Any, other_name: str) -> Any:
    """`data` of shape (steps, rows, columns, ...) is one episode if `other` is (steps,) or (steps, columns)."""
    if getattr(data, "ndim", 0) < 3 or getattr(other, "ndim", None) not in (1, 2) or len(data) != len(other):
        return data
    if tuple(other.shape) != tuple(data.shape[:2]):
        return [data]
    if other.shape[1] > _MOST_GROUPS:
        return data
    raise ValueError(
        f"{name} of shape {tuple(data.shape)} with {other_name} of shape {tuple(other.shape)} could be episodes with "
        f"one number a step (pass {other_name}[..., None]) or one episode of frames or groups (pass [{name}])"
    )


def with_blank_row(rows: NDArray[Any]) -> NDArray[Any]:
    """`rows` and then a row of NaN, for the action or reward that never followed an episode's last observation."""
    return np.vstack([rows, np.full((1, rows.shape[1]), np.nan, np.float32)])


def _divided(episodes: Sequence[NDArray[Any]], lengths: list[int], *, lengths_first: bool) -> Series:
    if len(episodes) == 1 < len(lengths):
        if len(episodes[0]) == sum(lengths):
            return np.split(episodes[0], np.cumsum(lengths[:-1]))
        if lengths_first and len(episodes[0]) == len(lengths):
            return list(episodes[0][:, :, None])
    return list(episodes)


def _like(models: Series, model_role: str, episodes: Series, role: str) -> Series:
    if len(episodes) != len(models):
        raise ValueError(
            f"{role} has {_size(episodes)} and {model_role} has {_size(models)}; their lengths must match. "
            "A 2-D array is one episode, and a 3-D array is (episodes, steps, columns)"
        )
    for index, (episode, model) in enumerate(zip(episodes, models, strict=True)):
        if role == "actions" and len(episode) == len(model) - 1:
            episodes[index] = with_blank_row(episode)
        elif len(episode) != len(model):
            where = f" in episode {index}" if len(episodes) > 1 else ""
            raise ValueError(
                f"{role} has {counted(len(episode), 'row')}{where} and {model_role} has {len(model):,}; "
                "their lengths must match, with time running down the rows"
            )
    return episodes


def _size(episodes: Series) -> str:
    return f"{counted(sum(map(len, episodes)), 'row')} in {counted(len(episodes), 'episode')}"
