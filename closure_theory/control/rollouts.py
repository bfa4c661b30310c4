"""Collect episodes from any Gymnasium environment, with the same random numbers for every policy."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.control.simulators import EnvSource, import_simulator, open_env
from closure_theory.data.episodes import Episodes
from closure_theory.data.matching import with_blank_row
from closure_theory.numerics.checks import Array, Seed, as_count, to_numpy
from closure_theory.results import counted

if TYPE_CHECKING:
    from gymnasium import Env

_STEPS_WITHOUT_LIMIT = 10_000


@dataclass(frozen=True)
class Recording:
    """How episodes are stepped and what is kept of them; see `collect_episodes`."""

    max_steps: int | None
    action_repeat: int
    query: Callable[[Any], Any] | None

    def __post_init__(self) -> None:
        as_count(self.action_repeat, "action_repeat")
        if self.max_steps is not None:
            as_count(self.max_steps, "max_steps")


class Rollout:
    """One episode in progress. `rng` is the stream for whoever chooses its actions."""

    def __init__(self, env: "Env[Any, Any]", seeds: NDArray[np.int64], recording: Recording) -> None:
        self._env, self._recording = env, recording
        self._spaces = import_simulator("gymnasium").spaces
        self._kept_space, self.dropped = self._numeric_part(env.observation_space)
        self.frame_shape = self._kept_space.shape if len(self._kept_space.shape or ()) > 1 else None
        self.discrete_actions = isinstance(env.action_space, self._spaces.Discrete)
        own_limit = env.spec.max_episode_steps if env.spec else None
        self._limit = recording.max_steps or own_limit or _STEPS_WITHOUT_LIMIT
        self.rng = np.random.default_rng(seeds[1])
        self.observations: list[NDArray[Any]] = []
        self.actions: list[NDArray[Any]] = []
        self.rewards: list[float] = []
        self.query: list[NDArray[Any]] = []
        self.terminated = self.truncated = False
        self._see(env.reset(seed=int(seeds[0]))[0])

    @property
    def running(self) -> bool:
        return not (self.terminated or self.truncated) and len(self.actions) < self._limit

    def advance(self, action: Any) -> None:
        self.actions.append(self._spaces.flatten(self._env.action_space, action))
        earned = 0.0
        for _ in range(self._recording.action_repeat):
            observation, reward, self.terminated, self.truncated, _ = self._env.step(action)
            earned += float(reward)
            if self.terminated or self.truncated:
                break
        self.rewards.append(earned)
        self._see(observation)

    def terminals(self) -> NDArray[np.bool_]:
        return (np.arange(len(self.observations)) == len(self.actions) - 1) & bool(self.terminated)

    def _see(self, observation: Any) -> None:
        self.latest = observation
        self.observations.append(self._spaces.flatten(self._kept_space, observation))
        if self._recording.query is not None:
            self.query.append(to_numpy(self._recording.query(self._env.unwrapped), "query(env)").flatten())

    def _numeric_part(self, space: Any) -> tuple[Any, list[str]]:
        """`space` without its entries that are text or vary in size, and the names of those."""
        spaces = self._spaces
        if isinstance(space, spaces.Dict):
            arrays = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Dict, spaces.Tuple)
            kept = [(key, part) for key, part in space.items() if isinstance(part, arrays) and part.is_np_flattenable]
            if kept:
                return spaces.Dict(kept), [key for key in space if key not in dict(kept)]
        elif space.is_np_flattenable:
            return space, []
        raise ValueError(f"env's observations have no fixed numeric size ({space}); wrap it in TransformObservation")


def collect_episodes(
    env: EnvSource,
    episodes: int = 10,
    *,
    policy: Callable[[Any], Any] | None = None,
    max_steps: int | None = None,
    action_repeat: int = 1,
    query: Callable[[Any], Any] | None = None,
    rng: Seed = 0,
) -> Episodes:
    """Run a policy and log what happens. Observations and actions are flattened, discrete ones to one-hot columns.

    Args:
        env: A Gymnasium id, an environment, or a function that builds one.
        episodes: How many episodes to run.
        policy: From one observation to one action, both as the environment has them. By default uniformly random.
        max_steps: End an episode after this many actions. By default the environment's limit, or else 10,000.
        action_repeat: Apply each action this many times and add up the rewards.
        query: From the unwrapped environment to values to log beside each observation, such as its true state.
        rng: Seeds the episodes. With equal seeds, episode i has the same start and noise under every policy,
            here and in `plan_episodes`.
    """
    recording = Recording(max_steps, action_repeat, query)
    rollouts = []
    with opened_envs(env, 1) as (simulator,):
        random_actions = copy.deepcopy(simulator.action_space)
        for seeds in episode_seeds(episodes, rng):
            random_actions.seed(int(seeds[1]))
            rollout = Rollout(simulator, seeds, recording)
            while rollout.running:
                rollout.advance(random_actions.sample() if policy is None else policy(rollout.latest))
            rollouts.append(rollout)
    return gather(rollouts, recording)


def episode_returns(episodes: Episodes) -> Array:
    """The undiscounted return of each episode."""
    if episodes.rewards is None:
        raise ValueError("episodes has no rewards")
    return np.array([np.nansum(rewards) for rewards in episodes.rewards], np.float64)


def episode_seeds(episodes: int, rng: Seed) -> NDArray[np.int64]:
    """For each episode, a seed for the environment and one for the actions."""
    return np.random.default_rng(rng).integers(2**31, size=(as_count(episodes, "episodes"), 2))


@contextmanager
def opened_envs(source: EnvSource, copies: int) -> Iterator[list["Env[Any, Any]"]]:
    """`copies` environments, closed afterwards; or the caller's one environment, left open."""
    envs = [open_env(source)]
    if envs[0] is source:
        yield envs
        return
    try:
        while len(envs) < copies and (env := open_env(source)) is not envs[0]:
            envs.append(env)
        yield envs
    finally:
        for env in envs:
            env.close()


def gather(rollouts: Sequence[Rollout], recording: Recording) -> Episodes:
    """Finished rollouts as episodes, whose last observation has NaN for its action and reward."""
    notes = [f"left out the observation {key!r}, which is not a fixed-size array" for key in rollouts[0].dropped]
    cut = sum(not (rollout.terminated or rollout.truncated) for rollout in rollouts)
    if cut and recording.max_steps is None:
        notes.append(f"stopped {counted(cut, 'episode')} at {_STEPS_WITHOUT_LIMIT:,} steps; set max_steps for more")
    return Episodes(
        observations=[np.stack(rollout.observations) for rollout in rollouts],
        actions=[with_blank_row(np.stack(rollout.actions)) for rollout in rollouts],
        rewards=[with_blank_row(np.array(rollout.rewards)[:, None]) for rollout in rollouts],
        query=None if recording.query is None else [np.stack(rollout.query) for rollout in rollouts],
        notes=tuple(notes),
        terminals=[rollout.terminals() for rollout in rollouts],
        frame_shape=rollouts[0].frame_shape,
        discrete_actions=rollouts[0].discrete_actions,
    )


def join_episodes(parts: Sequence[Episodes]) -> Episodes:
    """The episodes of several runs in one environment, with the roles that all of them have."""
    roles = ("observations", "actions", "rewards", "query", "terminals")
    lists = {role: [getattr(part, role) for part in parts] for role in roles}
    joined: dict[str, Any] = {role: None if None in each else list(chain(*each)) for role, each in lists.items()}
    return replace(parts[0], **joined, extra={})
