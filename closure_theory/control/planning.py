"""Model-predictive control by MPPI or the cross-entropy method, for many episodes at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from closure_theory.control.model import Batch, CheckedModel, WorldModel
from closure_theory.control.rollouts import Recording, Rollout, episode_seeds, gather, opened_envs
from closure_theory.control.simulators import EnvSource, import_simulator
from closure_theory.data.episodes import Episodes
from closure_theory.numerics.checks import Seed, as_count, as_number, check_choice

# Enough rows to hide the cost of a call to the model, and few enough to stay in the cache.
_ROWS_PER_CALL = 2048
_LEAST_PROBABILITY = 0.02


@dataclass(frozen=True, kw_only=True)
class Planner:
    """The settings of a search over action sequences.

    Attributes:
        method: "cem" weighs the elites equally, "mppi" by exp(sharpness × (return − best return)).
        horizon: Steps to look ahead.
        candidates: Sequences tried in each iteration.
        elites: How many of the best sequences shape the next iteration.
        iterations: Rounds of search for each action.
        gamma: The discount.
        terminal_value: Add the model's value of the last latent. Without it the model needs no `value`.
        sharpness: For "mppi", in inverse units of reward.
        initial_std, min_std: Where the spread of continuous actions starts, and how far it may shrink,
            in units of half the action range.
        proposals: How many candidates come from the model's `policy`.
        execute: "mean" takes the elites' weighted mean, or the likeliest discrete action; "elite" draws one by weight.
    """

    method: str = "cem"
    horizon: int = 12
    candidates: int = 128
    elites: int = 12
    iterations: int = 3
    gamma: float = 0.99
    terminal_value: bool = True
    sharpness: float = 0.5
    initial_std: float = 1.0
    min_std: float = 0.05
    proposals: int = 0
    execute: str = "mean"

    def __post_init__(self) -> None:
        check_choice(self.method, "method", ("cem", "mppi"))
        check_choice(self.execute, "execute", ("mean", "elite"))
        for name in ("horizon", "candidates", "elites", "iterations"):
            as_count(getattr(self, name), name)
        as_count(self.proposals, "proposals", minimum=0)
        for name in ("elites", "proposals"):
            if getattr(self, name) > self.candidates:
                raise ValueError(f"{name} must be at most candidates ({self.candidates}), found {getattr(self, name)}")
        as_number(self.gamma, "gamma", low=0, high=1)
        as_number(self.sharpness, "sharpness", low=0)
        as_number(self.min_std, "min_std", low=0, high=as_number(self.initial_std, "initial_std", low=0))


class _ContinuousActions:
    """A clipped Gaussian over a bounded box."""

    def __init__(self, space: Any, planner: Planner) -> None:
        self._space = space
        self._low, self._high = space.low.astype(np.float32).ravel(), space.high.astype(np.float32).ravel()
        half_range = (self._high - self._low) / 2
        self.start = self._low + half_range
        self._widest, self._narrowest = planner.initial_std * half_range, planner.min_std * half_range

    def sample(self, mean: Batch, std: Batch | None, noise: Batch) -> Batch:
        spread = self._widest if std is None else std.clip(self._narrowest, self._widest)
        return (mean + spread * noise).clip(self._low, self._high)

    def for_env(self, action: Batch) -> Any:
        return action.reshape(self._space.shape).astype(self._space.dtype).clip(self._space.low, self._space.high)


class _DiscreteActions:
    """A categorical distribution over one-hot actions."""

    def __init__(self, space: Any) -> None:
        self._first = int(space.start)
        self._one_hot = np.eye(space.n, dtype=np.float32)
        self.start = self._one_hot.mean(axis=0)

    def sample(self, mean: Batch, std: Batch | None, noise: Batch) -> Batch:
        from scipy.special import log_ndtr

        # A plan carried over from the last step is only half trusted, as a Gaussian's spread starts wide again.
        probabilities = (mean + self.start) / 2 if std is None else mean + _LEAST_PROBABILITY
        # The first to finish of exponential waiting times is a categorical draw.
        return self._one_hot[(-log_ndtr(noise) / probabilities).argmin(axis=-1)]

    def for_env(self, action: Batch) -> Any:
        return self._first + int(action.argmax())


class _Search:
    """Plans for several episodes together. Sequences have the axes (horizon, episode, candidate, action)."""

    def __init__(self, model: WorldModel, planner: Planner, space: Any) -> None:
        needs = (
            ("encode", "step", "reward") + ("value",) * planner.terminal_value + ("policy",) * (planner.proposals > 0)
        )
        self.model, self.planner = CheckedModel(model, needs), planner
        self.actions = _action_distribution(space, planner)

    def run(self, rollouts: Sequence[Rollout]) -> None:
        """Act in every rollout until it ends."""
        latent = self.model.encode(np.stack([rollout.observations[-1] for rollout in rollouts]))
        fresh = np.tile(self.actions.start, (self.planner.horizon, len(rollouts), 1, 1))
        plan = fresh
        while True:
            plan, chosen = self._improve(latent, plan, [rollout.rng for rollout in rollouts])
            for rollout, action in zip(rollouts, chosen, strict=True):
                rollout.advance(self.actions.for_env(action))
            running = [index for index, rollout in enumerate(rollouts) if rollout.running]
            if not running:
                return
            rollouts = [rollouts[index] for index in running]
            plan = np.concatenate([plan[1:, running], fresh[:1, running]])
            taken = np.stack([rollout.actions[-1] for rollout in rollouts])
            seen = np.stack([rollout.observations[-1] for rollout in rollouts])
            latent = self.model.follow(latent[running], taken, seen)

    def _improve(self, latent: Batch, mean: Batch, rngs: Sequence[np.random.Generator]) -> tuple[Batch, Batch]:
        """The improved plan, and each episode's action. Every model consumes the same random numbers."""
        planner = self.planner
        shape = (planner.iterations, planner.horizon, planner.candidates, mean.shape[-1])
        noises = np.stack([rng.standard_normal(shape, np.float32) for rng in rngs], axis=2)
        proposed = self._propose(latent, noises[0, :, :, : planner.proposals])
        episodes, std = np.arange(len(latent)), None
        for noise in noises:
            sequences = self.actions.sample(mean, std, noise)
            sequences[:, :, : planner.proposals] = proposed
            best, weights = self._elites(self._returns(latent, sequences))
            elites = sequences[:, episodes[:, None], best]
            mean = (weights[..., None] * elites).sum(axis=2, keepdims=True)
            std = np.sqrt((weights[..., None] * (elites - mean) ** 2).sum(axis=2, keepdims=True))
        if planner.execute == "mean":
            return mean, mean[0, :, 0]
        drawn = [rng.choice(planner.elites, p=row) for rng, row in zip(rngs, weights, strict=True)]
        return mean, elites[0, episodes, drawn]

    def _propose(self, latent: Batch, noise: Batch) -> Batch:
        if not self.planner.proposals:
            return noise
        latent, sequence = latent.repeat(self.planner.proposals, axis=0), []
        for step_noise in noise.reshape(len(noise), len(latent), -1):
            sequence.append(self.model.policy(latent, step_noise))
            latent = self.model.step(latent, sequence[-1])
        return np.reshape(sequence, noise.shape)

    def _returns(self, latent: Batch, sequences: Batch) -> Batch:
        planner = self.planner
        latent = latent.repeat(planner.candidates, axis=0)
        total = np.zeros(len(latent), np.float32)
        for depth, action in enumerate(sequences.reshape(planner.horizon, len(latent), -1)):
            total += planner.gamma**depth * self.model.reward(latent, action)
            if depth + 1 < planner.horizon or planner.terminal_value:
                latent = self.model.step(latent, action)
        if planner.terminal_value:
            total += planner.gamma**planner.horizon * self.model.value(latent)
        return total.reshape(-1, planner.candidates)

    def _elites(self, returns: Batch) -> tuple[Batch, Batch]:
        """Each episode's best candidates and their weights. A rollout that diverged has no weight."""
        finite = np.isfinite(returns)
        if not finite.any(axis=1).all():
            raise ValueError("model predicts a NaN or infinite return for every action sequence tried")
        returns = np.where(finite, returns, -np.inf)
        best = np.argsort(-returns, axis=1, kind="stable")[:, : self.planner.elites]
        regret = np.take_along_axis(returns, best, axis=1) - returns.max(axis=1, keepdims=True)
        weights = np.isfinite(regret).astype(np.float32)
        if self.planner.method == "mppi":
            weights *= np.exp(self.planner.sharpness * np.where(weights > 0, regret, 0))
        return best, weights / weights.sum(axis=1, keepdims=True)


def _action_distribution(space: Any, planner: Planner) -> _ContinuousActions | _DiscreteActions:
    spaces = import_simulator("gymnasium").spaces
    if isinstance(space, spaces.Discrete):
        return _DiscreteActions(space)
    if isinstance(space, spaces.Box) and space.is_bounded() and space.dtype.kind == "f":
        return _ContinuousActions(space, planner)
    raise ValueError(f"planning needs a Discrete action space or a bounded Box of floats, found {space}")


def plan_episodes(
    env: EnvSource,
    model: WorldModel,
    episodes: int = 10,
    *,
    planner: Planner | None = None,
    max_steps: int | None = None,
    action_repeat: int = 1,
    query: Callable[[Any], Any] | None = None,
    rng: Seed = 0,
) -> Episodes:
    """Run episodes in which every action is planned with `model`; `episode_returns` scores them.

    Args:
        env: A Gymnasium id or a function that builds an environment, whose episodes are planned together;
            or one environment, whose episodes run in turn.
        model: Any `WorldModel`.
        episodes: How many episodes to run.
        planner: The search settings; by default `Planner()`.
        max_steps, action_repeat, query: As in `collect_episodes`.
        rng: Seeds the episodes. With equal seeds, every model meets the same starts, the same noise of the
            environment and the same random numbers in the search, so returns can be compared episode by episode.
    """
    planner = planner or Planner()
    recording = Recording(max_steps, action_repeat, query)
    seeds = episode_seeds(episodes, rng)
    rollouts: list[Rollout] = []
    with opened_envs(env, min(len(seeds), _ROWS_PER_CALL // planner.candidates)) as envs:
        search = _Search(model, planner, envs[0].action_space)
        for first in range(0, len(seeds), len(envs)):
            group = [Rollout(one, pair, recording) for one, pair in zip(envs, seeds[first:], strict=False)]
            search.run(group)
            rollouts += group
    return gather(rollouts, recording)
