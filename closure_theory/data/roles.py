"""What a column is, going by its name."""

import functools
import re
from collections.abc import Sequence

_NUMBER = "(id|idx|index|no|num|number)"
_EPISODE = "episode|ep|trajectory|traj|trial|run|rollout|sequence|seq|env|seed|subject|participant"
# Matched in order against the name in lower case, with its unit removed and its punctuation made "_".
_PATTERNS = {
    "next": r"next_(obs|observations?|states?)(_.+|\d+)?",
    "terminal": r"(is_)?terminal|terminals|terminations?|terminated",
    "end": r"timeouts?|truncations?|truncated|(next_)?dones?|is_last",
    "start": r"is_first|episode_starts?",
    "bookkeeping": r"stepid|task_index|(action_)?log_?probs?|action_(probs?|mask)|episode_(return|length)s?",
    "calendar": r"year|month|day|weekday|hour|minute",
    "actions": r"actions?(_.+|\d+)?|acts?(_?\d+)?",
    "rewards": r"(next_)?rewards?|rews?",
    "episode": rf"({_EPISODE})s?(_?{_NUMBER})?|((series|unique)_)?id",
    "time": r"(date|datetime|date_time|time_?stamp|time)s?(_(s|sec|seconds|ms|us|ns|min|h|utc))?",
    "counter": rf"t|idx|index|unnamed_0|index_level_0|tick|((time_?|global_)?steps?|frame)(_{_NUMBER})?",
    "observations": r"obs|observations?",
}
_ROLE = re.compile("|".join(f"(?P<{role}>{pattern})" for role, pattern in _PATTERNS.items()))
_UNIT = re.compile(r"\s*(\(.*\)|\[\D*\])$")
_IMAGE = re.compile(r"image|pixel|rgb|frames|video|stoch", re.IGNORECASE)

FLAGS = ("terminal", "end", "start")


@functools.lru_cache(maxsize=4096)
def role_of(name: str) -> str | None:
    """The role that `name` states, if any. Members of a group, such as "actions/arm", have the group's role."""
    stem = _UNIT.sub("", name.partition("/")[0])
    match = _ROLE.fullmatch(re.sub(r"[\W_]+", "_", stem.lower()).strip("_"))
    return match.lastgroup if match else None


def roles_of(keys: Sequence[str]) -> dict[str, str | None]:
    """The role of every key. A group that holds all keys is looked through, and a lone key is plain data."""
    if len(keys) == 1:
        return {keys[0]: None}
    groups = {key.partition("/")[0] for key in keys}
    if len(groups) == 1 and all("/" in key for key in keys):
        return dict(zip(keys, roles_of([key.partition("/")[2] for key in keys]).values(), strict=True))
    return {key: role_of(key) for key in keys}


def describes_actions(name: str) -> bool:
    """Whether the name, such as "action_dim" or "action_weights", may be about the actions without holding them."""
    return bool(re.fullmatch(r"actions?_\D.*", name, re.IGNORECASE))


def names_a_grid(name: str) -> bool:
    """Whether the name says that each step is an image or another two-way grid."""
    return bool(_IMAGE.search(name))
