"""Named arrays as logs: flat files, batches of episodes, a group for each episode, and known RL layouts."""

import functools
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.arrays import UnusableArrayError, reading
from closure_theory.data.episodes import listed
from closure_theory.data.frames import decode_frames, holds_frames, holds_jpeg, runs_down_first_axis
from closure_theory.data.log import Log, join, with_nan
from closure_theory.data.roles import FLAGS, names_a_grid, role_of, roles_of
from closure_theory.numerics.checks import to_numpy

# "episode_3/obs" (Minari), "data/demo_3/obs", "arr_3" (numpy.savez) or "runs/3" (a MATLAB cell array).
_NUMBERED = re.compile(r"((?:[^/]+/)??(?:episode|ep|demo|traj|trajectory|run|trial|arr)_?|(?:[^/]+/)+?)(\d+)(?:/(.+))?")
_DREAMER_INTERNALS = re.compile(r"(dyn|enc|dec|log)/.*|log_.*|discount|consec|reset")
_LENGTHS = re.compile(r"(episode_|ep_|seq_)?(lengths?|lens)")
_PER_STEP_ROLES = ("actions", "rewards", "episode", *FLAGS)
_MOST_CHANNELS_ACROSS = 32


def arrays_log(arrays: Mapping[str, Any], source: str, *, rows: int | None = None) -> Log:
    """The log in a file's named arrays. `rows` is the number of steps, where another file has told it."""
    groups = _episode_groups(arrays)
    if not groups:
        return _flat(arrays, {key: key for key in arrays}, source, rows)
    parts = [_flat(arrays, keys, f"{name} of {source}", None, one_episode=True) for name, keys in groups.items()]
    if not any(part.rows for part in parts):
        raise ValueError(f"{source} has no rows")
    return join([part for part in parts if part.rows], source, "read each numbered entry as an episode")


def _episode_groups(arrays: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """For each numbered episode in order, its short keys and their full names."""
    found: dict[tuple[str, int], dict[str, str]] = {}
    for key in arrays:
        if match := _NUMBERED.fullmatch(key):
            found.setdefault((match[1], int(match[2])), {})[match[3] or "column"] = key
    prefixes = list(dict.fromkeys(prefix for prefix, _ in found))
    others = [key for key in arrays if not _NUMBERED.fullmatch(key)] if found else []
    if not found or any(role_of(key) == "observations" for key in others):
        return {}
    if prefixes == ["arr_"] and len({np.shape(arrays[keys["column"]])[1:] for keys in found.values()}) > 1:
        return {}
    # Side by side, as y{k} and u{k}, cell arrays hold the parts of the same episodes.
    groups: dict[str, dict[str, str]] = {}
    for (prefix, number), keys in sorted(found.items(), key=lambda item: item[0][1]):
        label = prefix.rstrip("/_")
        own = {(label if short == "column" else f"{label}/{short}"): key for short, key in keys.items()}
        groups.setdefault(f"episode {number}", {}).update(keys if len(prefixes) == 1 else own)
    return groups


def _numbers(arrays: Mapping[str, Any], key: str, source: str) -> NDArray[Any]:
    array = arrays[key]
    if isinstance(array, np.ndarray) and holds_jpeg(array):
        with reading(f"the images {key!r} in {source}"):
            return decode_frames(array)
    if not hasattr(array, "detach") and not hasattr(array, "toarray") and not np.ma.isMaskedArray(array):
        array = np.asanyarray(array)
        if array.dtype.kind in "USOMm":
            return array
    try:
        return to_numpy(array, f"{key!r} in {source}")
    except (TypeError, ValueError) as error:
        raise UnusableArrayError(str(error)) from None


def _flat(
    arrays: Mapping[str, Any], stored: dict[str, str], source: str, rows: int | None, *, one_episode: bool = False
) -> Log:
    """`stored` gives, for each key of the log, its name in `arrays`."""
    roles = _roles(tuple(stored))
    held: dict[str, NDArray[Any]] = {}

    def peek(keys: list[str]) -> dict[str, NDArray[Any]]:
        """The numeric arrays among `keys`, kept for their first use."""
        for key in keys:
            try:
                held[key] = held[key] if key in held else _numbers(arrays, stored[key], source)
            except UnusableArrayError:
                if len(roles) == 1:
                    raise
        return {k: held[k] for k in keys if k in held and held[k].ndim and held[k].dtype.kind in "biuf"}

    def fetch(key: str) -> NDArray[Any]:
        return held.pop(key) if key in held else _numbers(arrays, stored[key], source)

    keys = list(roles)
    named = [key for key in keys if roles[key] == "observations"]
    if "is_first" in roles and ("stepid" in roles or "discount" in roles):
        return _dreamer(Log(source, keys, fetch, np.array([fetch("is_first").size]), keys))
    candidates = peek(without_images(named)[:1]) or peek(keys)
    if not candidates:
        raise ValueError(f"{source} holds no numeric arrays" + (f" among {listed(keys)}" if keys else ""))
    main_key = max(candidates, key=lambda key: candidates[key].size)
    main = candidates[main_key]
    log = Log(source, keys, fetch, np.array([len(main)]), without_images(named) or keys)
    if "indices" in roles and "acts" in roles and named:
        return _imitation(log)
    if main.ndim > 2 and not one_episode and rows != len(main):
        per_step = peek([key for key in keys if roles[key] in _PER_STEP_ROLES])
        outcomes = [array.shape[:2] for key, array in per_step.items() if roles[key] in ("rewards", *FLAGS)]
        if main.shape[1] > 1 and main.shape[:2] in outcomes and runs_down_first_axis(main):
            return _parallel(log, main_key, main.shape)
        if _is_batch(main_key, main, {roles[key]: array for key, array in per_step.items()}, alone=len(keys) == 1):
            return _batch(log, main_key, main.shape)
        log.notes.append(f"read {main_key} {main.shape} as one {main.shape[1:]} frame a step")
    if not len(main) and not one_episode:
        raise ValueError(f"{main_key!r} in {source} has no rows")
    return _upright(log, main_key, main.shape, rows) if source.lower().endswith(".mat") else log


@functools.lru_cache(maxsize=16)
def _roles(keys: tuple[str, ...]) -> dict[str, str | None]:
    return roles_of(keys)


def without_images(keys: list[str]) -> list[str]:
    """Images are observations by default only when nothing else is."""
    return [key for key in keys if not names_a_grid(key)] or keys


def _is_batch(name: str, main: NDArray[Any], per_step: dict[str | None, NDArray[Any]], *, alone: bool) -> bool:
    """Whether `main` is (episodes, steps, ...). Arrays that are known to have a row a step tell best."""
    episodes, steps = main.shape[:2]
    if "episode" in per_step and len(np.unique(per_step["episode"])) == per_step["episode"].size:
        del per_step["episode"]
    # One flag an episode, saying how it ended, fits both readings.
    arrays = [array for role, array in per_step.items() if role != "terminal" or len(per_step) == 1]
    if arrays and all(array.shape[:2] in ((episodes, steps), (episodes, steps - 1)) for array in arrays):
        return not runs_down_first_axis(main)
    if any(len(array) in (episodes, episodes - 1) for array in arrays):
        return False
    return not holds_frames(name, main) and (alone or not runs_down_first_axis(main))


def _batch(log: Log, name: str, shape: tuple[int, ...]) -> Log:
    """Episodes along the first axis, padded at the end if an array gives their lengths."""
    episodes, steps = shape[:2]
    runs, notes = np.full(episodes, steps), [f"read {name} {shape} as (episodes, steps, ...)"]
    for key in [key for key in log.keys if _LENGTHS.fullmatch(key)][:1]:
        runs = log.fetch(key).ravel().astype(np.intp)
        notes.append(f"cut each episode to its entry in {key}")
    if len(runs) != episodes or not episodes or not 0 < runs.min() <= runs.max() <= steps:
        raise ValueError(f"{name!r} in {log.source} has shape {shape}, and each episode needs from 1 to {steps} steps")

    def fetch(key: str) -> NDArray[Any]:
        array = log.fetch(key)
        if array.shape[:2] not in ((episodes, steps), (episodes, steps - 1)):
            return array
        if runs.min() < steps:
            return array[np.arange(array.shape[1]) < (runs - (steps - array.shape[1]))[:, None]]
        return array.reshape(episodes * array.shape[1], *array.shape[2:])

    return replace(log, fetch=fetch, runs=runs, notes=notes)


def _parallel(log: Log, name: str, shape: tuple[int, ...]) -> Log:
    """Environments side by side along the second axis, as a vectorised rollout buffer stores them."""

    def fetch(key: str) -> NDArray[Any]:
        array = log.fetch(key)
        return array.swapaxes(0, 1) if array.shape[1:2] == shape[1:2] else array

    batch = _batch(replace(log, fetch=fetch), name, (shape[1], shape[0]))
    return replace(batch, notes=[f"read {name} {shape} as (steps, environments, ...)"])


def _upright(log: Log, name: str, shape: tuple[int, ...], rows: int | None) -> Log:
    """MATLAB has no vectors, and its users often let time run along a row."""
    across = len(shape) == 2 and shape[0] <= _MOST_CHANNELS_ACROSS and shape[1] >= 10 * shape[0] and rows != shape[0]
    steps = shape[1] if across else shape[0]

    def fetch(key: str) -> NDArray[Any]:
        array = log.fetch(key)
        return array.T if array.ndim == 2 and len(array) < steps - 1 <= array.shape[1] <= steps else array

    notes = [f"read {name} {shape} with time along its rows"] if across else []
    return replace(log, fetch=fetch, runs=np.array([steps]), notes=[*log.notes, *notes])


def _imitation(log: Log) -> Log:
    """`indices` splits the actions, and every episode has one more observation than actions."""
    indices = log.fetch("indices").ravel().astype(np.intp)
    runs = np.diff(indices, prepend=0, append=log.rows - len(indices) - 1) + 1
    if runs.min() < 1:
        raise ValueError(f"'indices' in {log.source} must rise from 0 to at most the number of actions")

    def fetch(key: str) -> NDArray[Any]:
        array = log.fetch(key)
        if key != "terminal" or array.shape != runs.shape:
            return array
        flags = np.zeros(log.rows - len(runs), bool)
        flags[np.cumsum(runs - 1) - 1] = array
        return flags

    keys = [key for key in log.keys if key != "indices"]
    return replace(log, keys=keys, fetch=fetch, runs=runs, notes=["layout: imitation"], action_alignment="after")


def _dreamer(log: Log) -> Log:
    """Both store a reward on the row where it arrives. Only dreamerv3-torch does so with the action too."""
    is_v3 = "stepid" in log.keys

    def fetch(key: str) -> NDArray[Any]:
        array = log.fetch(key)
        if is_v3 and log.roles[key] == "actions" and "is_last" in log.keys:
            array = array.astype(with_nan(array))
            array[log.fetch("is_last").astype(bool)] = np.nan
        return array

    plain = [key for key in log.keys if log.roles[key] in (None, "observations")]
    return replace(
        log,
        fetch=fetch,
        observed=without_images([key for key in plain if not _DREAMER_INTERNALS.fullmatch(key)]),
        notes=[f"layout: {'DreamerV3' if is_v3 else 'dreamerv3-torch'} replay"],
        action_alignment="after" if is_v3 else "before",
        reward_alignment="before",
    )
