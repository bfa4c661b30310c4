"""Give each column of a log its role: the user's choices first, then the defaults among those that remain."""

from collections.abc import Mapping
from dataclasses import dataclass

from closure_theory.data.columns import Columns, Pick, labels, select, whole, without
from closure_theory.data.defaults import Defaults, find_defaults
from closure_theory.data.episodes import listed
from closure_theory.data.log import Log
from closure_theory.data.roles import describes_actions
from closure_theory.data.timeline import Timeline, find_timeline

Picks = dict[str, list[Pick]]

_LAYOUT_ROLES = ("actions", "rewards", "episode", "time")


@dataclass(frozen=True)
class Choice:
    """The columns of each role, the episodes that they imply, and the key of the terminal flags."""

    picks: Picks
    timeline: Timeline
    terminal: str | None
    left_out: list[str]


def choose(log: Log, chosen: Mapping[str, Columns]) -> Choice:
    """`chosen` has the roles that the user gave columns for. Only the query shares columns with a default role."""
    named = {role: _named(log, role, required=role == "actions" and role not in chosen) for role in _LAYOUT_ROLES[:2]}
    picks = {role: select(log, chosen[role], role, named) for role in _LAYOUT_ROLES if role in chosen}
    aliases = {role: picks.get(role) or named[role] for role in named}
    waiting = [role for role in chosen if role not in [*picks, "observations"] and str(chosen[role]) == "observations"]
    picks |= {role: select(log, chosen[role], role, aliases) for role in chosen if role not in [*picks, *waiting]}

    taken = [pick for role, columns in picks.items() if role != "query" for pick in columns]
    picks.setdefault("actions", without(named["actions"], taken))
    # In a table with no actions nothing earns a reward, and a column of that name is a signal like any other.
    picks.setdefault("rewards", named["rewards"] if aliases["actions"] or not log.is_table else [])
    taken += picks["actions"] + picks["rewards"]
    find_counters = "time" not in picks or bool(picks["time"])
    defaults = find_defaults(log, taken, observe="observations" not in picks, find_counters=find_counters)
    picks.setdefault("observations", defaults.observations)
    picks |= dict.fromkeys(waiting, picks["observations"])

    episode, time = picks.pop("episode", defaults.episode), picks.pop("time", defaults.time)
    defaults.reasons = dict.fromkeys(episode, "episode") | dict.fromkeys(time, "time") | defaults.reasons
    terminal = next((key for key in defaults.flags if log.roles[key] == "terminal"), None)
    return Choice(picks, find_timeline(log, episode, time, defaults.flags), terminal, _left_out(log, defaults, picks))


def _named(log: Log, role: str, *, required: bool) -> list[Pick]:
    """The columns named for `role`. To pass over required ones of the wrong length would change the question."""
    keys = log.named(role)
    certain = [key for key in keys if required and not describes_actions(key)]
    return whole(log, log.usable(keys) or certain)


def _left_out(log: Log, defaults: Defaults, picks: Picks) -> list[str]:
    """A note that lists every column with no role, by reason."""
    used = [pick for columns in picks.values() for pick in columns]
    groups: dict[str, list[Pick]] = {}
    for pick, reason in [*defaults.reasons.items(), *((pick, "not chosen") for pick in defaults.observations)]:
        groups.setdefault(reason, []).append(pick)
    names = {reason: labels(log, without(group, used)) for reason, group in groups.items()}
    seen = {pick.key for pick in [*used, *defaults.reasons, *defaults.observations]} | set(defaults.unusable)
    names["not numbers for each step"] = defaults.unusable
    names.setdefault("not chosen", []).extend(key for key in log.keys if key not in seen)
    parts = [f"{listed(group)} ({reason})" for reason, group in names.items() if group]
    return [f"left out: {'; '.join(parts)}"] if parts else []
