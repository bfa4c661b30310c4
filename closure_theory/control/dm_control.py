"""DeepMind Control tasks as Gymnasium environments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.control.simulators import import_simulator

suite = import_simulator("dm_control.suite")
gymnasium = import_simulator("gymnasium")


class DMControl(gymnasium.Env):  # type: ignore[name-defined]
    """A task of the suite, such as ("cheetah", "run"). The state observations are joined in the suite's order."""

    def __init__(self, domain: str, task: str) -> None:
        self._env = suite.load(domain, task)
        size = sum(int(np.prod(spec.shape)) for spec in self._env.observation_spec().values())
        actions = self._env.action_spec()
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (size,))
        self.action_space = gymnasium.spaces.Box(actions.minimum.astype(np.float32), actions.maximum.astype(np.float32))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._env.task.random.seed(seed)
        return _joined(self._env.reset()), {}

    def step(self, action: NDArray[Any]) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        moment = self._env.step(action)
        terminated = bool(moment.last() and moment.discount == 0)
        return _joined(moment), float(moment.reward), terminated, moment.last() and not terminated, {}

    def close(self) -> None:
        self._env.close()


def _joined(moment: Any) -> NDArray[np.float32]:
    return np.concatenate([np.ravel(part) for part in moment.observation.values()], dtype=np.float32)
