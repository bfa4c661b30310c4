"""Run any world model over logged episodes: its latents, its Bellman residual and its operator error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.audit.anchors import AnchorErrors
from closure_theory.audit.bellman import BellmanDecomposition, bellman_decomposition
from closure_theory.audit.rollout import FEWEST_ANCHORS, OperatorError, operator_error
from closure_theory.control.model import Batch, CheckedModel, WorldModel
from closure_theory.data.episodes import Episodes, as_episodes
from closure_theory.numerics.checks import Seed, as_count, as_number
from closure_theory.results import Summary, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Steps = NDArray[np.intp]

_ROWS_PER_CALL = 1024


@dataclass(frozen=True, eq=False, repr=False)
class ModelEvaluation(AnchorErrors):
    """A model's `bellman` decomposition and `operator` error, at the same anchors. `compare_models` takes it."""

    horizon: int
    operator: OperatorError
    bellman: BellmanDecomposition

    def summary(self) -> Summary:
        operator = self.operator.summary()
        return Summary(
            f"Errors after {counted(self.horizon, 'step')}, at {counted(self.operator.anchors, 'anchor')}",
            self._table(),
            f"{operator.verdict} {self.bellman.summary().verdict}",
            ("The last three rows are in units of reward, and the others in standard deviations.", *operator.notes),
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The parts of the operator error, with their intervals."""
        return self.operator.plot(ax)

    def to_dict(self) -> dict[str, Any]:
        """The means and intervals, without the Bellman errors of single anchors."""
        plain = super().to_dict()
        return plain | {"bellman": {key: item for key, item in plain["bellman"].items() if not isinstance(item, list)}}


def encode_episodes(model: WorldModel, episodes: Episodes) -> list[Batch]:
    """The model's latent at every step, one array an episode, as `audit_latent` takes it.

    Args:
        model: Any `WorldModel`; only `encode` is needed, and `step` if it is recurrent.
        episodes: From `load_episodes` or `collect_episodes`. A recurrent model needs their actions.
    """
    checked = CheckedModel(model, ("encode", "step") if hasattr(model, "correct") else ("encode",))
    _require(episodes, *["actions"] * checked.recurrent)
    steps = [np.arange(len(observations)) for observations in episodes.observations]
    return np.split(_latents(checked, episodes, steps), np.cumsum([len(wanted) for wanted in steps])[:-1])


def evaluate_model(
    model: WorldModel,
    episodes: Episodes,
    *,
    horizon: int = 5,
    gamma: float = 0.99,
    anchors: int = 5000,
    components: int | None = None,
    rng: Seed = 0,
) -> ModelEvaluation:
    """Roll a model forward under the logged actions, and compare it with its own encoding of what happened.

    Args:
        model: Any `WorldModel`.
        episodes: From `load_episodes` or `collect_episodes`, with actions and rewards. Use episodes that the model
            was not trained on, and the same ones for every model that you compare.
        horizon: The steps of each rollout, for both errors. With 1, the residual is the usual one-step residual.
        gamma: The discount of the model's value.
        anchors: The most rollouts to make. Their starts are drawn at random, the same for every model.
        components: The principal components in the operator error; see `operator_error`.
        rng: Seeds the anchors and the intervals.
    """
    checked, generator = CheckedModel(model), np.random.default_rng(rng)
    horizon, gamma = as_count(horizon, "horizon"), as_number(gamma, "gamma", low=0, high=1)
    actions, rewards = _require(episodes, "actions", "rewards")
    starts = _anchors(actions, rewards, horizon, as_count(anchors, "anchors", minimum=FEWEST_ANCHORS), generator)
    owner = np.repeat(np.arange(len(starts)), [len(steps) for steps in starts])

    def windows(series: Sequence[NDArray[Any]]) -> NDArray[Any]:
        parts = zip(series, starts, strict=True)
        return np.concatenate([rows[steps[:, None] + np.arange(horizon)] for rows, steps in parts])

    ends = _latents(checked, episodes, [np.add.outer(steps, (0, horizon)).ravel() for steps in starts])
    first, encoded, taken = ends[0::2], ends[1::2], windows(actions)
    batches = [slice(start, start + _ROWS_PER_CALL) for start in range(0, len(owner), _ROWS_PER_CALL)]
    parts = [_roll(checked, first[rows], encoded[rows], taken[rows]) for rows in batches]
    rolled, predicted, reward_readings, value_readings = (np.concatenate(part) for part in zip(*parts, strict=True))
    for name, values in {"step": rolled, "reward": predicted, "value": value_readings}.items():
        if not np.isfinite(values).all():
            raise ValueError(f"model.{name} returned NaN or infinity within {counted(horizon, 'step')} of an anchor")
    bellman = bellman_decomposition(
        predicted,
        windows(rewards)[..., 0],
        *value_readings.T,
        gamma=gamma,
        terminal=None if episodes.terminals is None else windows(episodes.terminals),
        episodes=owner,
        rng=generator,
    )
    readings = {"reward": tuple(reward_readings.T), "value": tuple(value_readings.T)}
    operator = operator_error(rolled, encoded, **readings, components=components, episodes=owner, rng=generator)
    errors = {**operator.errors, **bellman.errors}
    return ModelEvaluation(errors, operator._units, operator._seed, horizon, operator, bellman)


def _require(episodes: Episodes, *roles: str) -> list[list[NDArray[Any]]]:
    if not isinstance(episodes, Episodes):
        raise TypeError(
            f"episodes must be Episodes, found {type(episodes).__name__}; load_episodes makes them from a file, "
            "a folder or a dictionary of arrays"
        )
    for role in roles:
        if getattr(episodes, role) is None:
            raise ValueError(f"episodes has no {role}; name their columns with load_episodes(..., {role}=...)")
    series = [as_episodes(getattr(episodes, role), role) for role in roles]
    for role, parts in zip(roles, series, strict=True):
        if list(map(len, parts)) != list(map(len, episodes.observations)):
            raise ValueError(f"episodes must have a row of {role} for each observation, with NaN where there is none")
    return series


def _anchors(
    actions: Sequence[NDArray[Any]], rewards: Sequence[NDArray[Any]], horizon: int, most: int, rng: np.random.Generator
) -> list[Steps]:
    """For each episode, the chosen steps from which `horizon` complete transitions follow."""
    possible = []
    for taken, earned in zip(actions, rewards, strict=True):
        gaps = np.cumsum(np.r_[0, ~np.isfinite(np.column_stack([taken, earned])[:-1]).all(axis=1)])
        possible.append(np.flatnonzero(gaps[horizon:] == gaps[:-horizon]))
    counts = [len(steps) for steps in possible]
    if sum(counts) < FEWEST_ANCHORS:
        raise ValueError(
            f"episodes hold {counted(sum(counts), 'window')} of {horizon} complete transitions, "
            f"and {FEWEST_ANCHORS} are needed; log more steps or lower the horizon"
        )
    chosen = np.split(rng.permutation(sum(counts)) < most, np.cumsum(counts)[:-1])
    return [steps[kept] for steps, kept in zip(possible, chosen, strict=True)]


def _roll(model: CheckedModel, latent: Batch, encoded: Batch, actions: Batch) -> tuple[Batch, Batch, Batch, Batch]:
    """The last latent, the rewards on the way, and the reward and value read off it and off `encoded`."""
    rewards = []
    for action in actions.swapaxes(0, 1):
        rewards.append(model.reward(latent, action))
        latent = model.step(latent, action)
    # A reward needs an action, and an episode's last step has none, so both latents get the window's last.
    reward_readings = np.column_stack([model.reward(end, actions[:, -1]) for end in (latent, encoded)])
    return (
        latent,
        np.column_stack(rewards),
        reward_readings,
        np.column_stack([model.value(latent), model.value(encoded)]),
    )


def _latents(model: CheckedModel, episodes: Episodes, steps: Sequence[Steps]) -> Batch:
    """The latents at each episode's `steps`, laid end to end."""
    used = [index for index, wanted in enumerate(steps) if len(wanted)]
    if not used:
        raise ValueError("episodes holds no steps")
    if model.recurrent:
        groups = [used[start : start + _ROWS_PER_CALL] for start in range(0, len(used), _ROWS_PER_CALL)]
        latents = np.concatenate([part for group in groups for part in _filtered(model, episodes, group, steps)])
    else:
        rows = [episodes.observations[index][step] for index in used for step in steps[index]]
        calls = range(0, len(rows), _ROWS_PER_CALL)
        latents = np.concatenate([model.encode(np.array(rows[start : start + _ROWS_PER_CALL])) for start in calls])
    broken = ~np.isfinite(latents.reshape(len(latents), -1)).all(axis=1)
    if broken.any():
        episode, step = [(index, step) for index in used for step in steps[index]][broken.argmax()]
        raise ValueError(
            f"the model's latent is NaN or infinite at step {step} of episode {episode}; "
            "check the observations and actions up to there for missing values"
        )
    return latents


def _filtered(model: CheckedModel, episodes: Episodes, group: list[int], steps: Sequence[Steps]) -> list[Batch]:
    """Filter a group of episodes in step with each other, keeping only the wanted latents."""
    seen, (taken,) = episodes.observations, _require(episodes, "actions")
    wanted = {index: set(steps[index].tolist()) for index in group}
    last = {index: max(times) for index, times in wanted.items()}
    running = sorted(group, key=last.__getitem__, reverse=True)
    latent = model.encode(np.array([seen[index][0] for index in running]))
    kept: dict[tuple[int, int], Batch] = {}
    time = 0
    while True:
        kept |= {(index, time): row.copy() for index, row in zip(running, latent, strict=True) if time in wanted[index]}
        running = [index for index in running if last[index] > time]
        if not running:
            return [np.array([kept[index, step] for step in steps[index].tolist()]) for index in group]
        action = np.array([taken[index][time] for index in running])
        time += 1
        latent = model.follow(latent[: len(running)], action, np.array([seen[index][time] for index in running]))
