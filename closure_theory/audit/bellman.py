"""Split a model's Bellman residual into its reward error and its value error."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.audit.anchors import AnchorErrors, anchor_units
from closure_theory.numerics.checks import Array, Seed, as_finite, as_number, to_numpy
from closure_theory.results import Summary, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class BellmanDecomposition(AnchorErrors):
    """`residual` = |`reward_error` + `discount` · `value_error`| for each transition.

    The errors are signed, model less true. Over k `steps`, `reward_error` is the discounted sum and `discount`
    is γᵏ. After a terminal step `discount` is 0.
    """

    residual: Array
    reward_error: Array
    value_error: Array
    discount: Array
    gamma: float
    steps: int

    def summary(self) -> Summary:
        value, reward = np.abs(self.discount * self.value_error).mean(), self.means["reward error"]
        verdict = (
            f"The mean residual is {self.means['Bellman residual']:.4g}: "
            f"the discounted value error, {value:.4g}, give or take the reward error, {reward:.4g}."
        )
        title = (
            f"{self.steps}-step Bellman residual at γ = {self.gamma:g}, on {counted(self.residual.size, 'transition')}"
        )
        return Summary(title, self._table(), verdict)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The residual against the discounted value error; the reward error bounds the distance from the diagonal."""
        from closure_theory.plots.model_errors import plot_bellman

        return plot_bellman(self, ax)


def bellman_decomposition(
    reward_model: Any,
    reward_true: Any,
    value_model: Any,
    value_true: Any,
    *,
    gamma: float = 0.99,
    terminal: Any = None,
    expectation: bool = False,
    episodes: Any = None,
    rng: Seed = 0,
) -> BellmanDecomposition:
    """The gap between the model's backup r + γV and the true one, with its reward and value parts.

    Args:
        reward_model: the predicted reward of each transition: (transitions,), (episodes, steps) or a list of
            episodes. With one more axis than the values, that last axis holds the k rewards of a k-step backup.
        reward_true: the rewards received.
        value_model: V at the state that the model rolls forward to.
        value_true: V at the true next state.
        gamma: the discount.
        terminal: true where a step ends the task, shaped like the rewards. Later rewards and the value drop out.
            A time limit is not terminal. Shaped like the values, it marks the backup's last step.
        expectation: the last axis of each value holds draws of the next state, which are averaged before the
            absolute value is taken. The model and the truth may have different numbers of draws.
        episodes: the episode of each transition, for the intervals of flat arrays.
        rng: a seed or Generator for the intervals.
    """
    gamma = as_number(gamma, "gamma", low=0, high=1)
    rewards = _joined(reward_model, "reward_model"), _joined(reward_true, "reward_true")
    read = partial(_mean_of_draws, rewards_shape=rewards[0].shape) if expectation else _joined
    values = read(value_model, "value_model"), read(value_true, "value_true")
    value_error = _difference(*values, "value_model", "value_true")
    reward_errors = _by_step(_difference(*rewards, "reward_model", "reward_true"), value_error.shape, "reward_model")
    steps = reward_errors.shape[-1]
    if terminal is None:
        reward_error, discount = reward_errors @ gamma ** np.arange(steps), np.full(value_error.shape, gamma**steps)
    else:
        running = np.cumprod(1 - _terminals(terminal, value_error.shape, steps), axis=-1)
        later = reward_errors[..., 1:] * running[..., :-1]
        reward_error = reward_errors[..., 0] + later @ gamma ** np.arange(1, steps)
        discount = gamma**steps * running[..., -1]
    residual = np.abs(reward_error + discount * value_error)
    errors = {"Bellman residual": residual, "reward error": np.abs(reward_error), "value error": np.abs(value_error)}
    return BellmanDecomposition(
        {name: error.ravel() for name, error in errors.items()},
        anchor_units(_episode_ids(value_model, residual) if episodes is None else episodes, residual.size),
        int(np.random.default_rng(rng).integers(2**63)),
        residual=residual,
        reward_error=reward_error,
        value_error=value_error,
        discount=discount,
        gamma=gamma,
        steps=steps,
    )


def _is_ragged(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not value or not np.ndim(value[0]):
        return False
    return len({len(part) for part in value}) > 1


def _joined(value: Any, name: str) -> Array:
    return _without_column(_end_to_end(value, name))


def _end_to_end(value: Any, name: str) -> Array:
    """A finite array; episodes of unequal length are laid end to end."""
    if _is_ragged(value):
        value = np.concatenate([to_numpy(part, name) for part in value])
    elif isinstance(value, list | tuple) and value and hasattr(value[0], "detach"):
        value = [to_numpy(part, name) for part in value]
    array = np.atleast_1d(as_finite(value, name))
    if not array.size:
        raise ValueError(f"{name} is empty")
    return array


def _without_column(array: Array) -> Array:
    """Heads return a column, which would broadcast against a vector into a square."""
    return array[..., 0] if array.ndim > 1 and array.shape[-1] == 1 else array


def _mean_of_draws(value: Any, name: str, rewards_shape: tuple[int, ...]) -> Array:
    array = _end_to_end(value, name)
    # Right after the axes of the rewards, an axis of length 1 is a single draw and no head's column.
    draws = array if array.shape[:-1] == rewards_shape else _without_column(array)
    return draws.mean(axis=-1) if draws.ndim > 1 else draws


def _difference(model: Array, true: Array, model_name: str, true_name: str) -> Array:
    if model.shape != true.shape:
        raise ValueError(f"{model_name} has shape {model.shape} and {true_name} has {true.shape}; they must match")
    return model - true


def _by_step(array: Array, shape: tuple[int, ...], name: str) -> Array:
    if shape not in (array.shape, array.shape[:-1]):
        raise ValueError(
            f"{name} has shape {array.shape} and value_model has {shape}; they must match, apart from a last axis "
            "of k steps. If the last axis of the values holds draws of the next state, pass expectation=True"
        )
    return array.reshape(*shape, -1)


def _terminals(terminal: Any, shape: tuple[int, ...], steps: int) -> Array:
    flags = _by_step(_joined(terminal, "terminal"), shape, "terminal")
    if flags.shape[-1] not in (1, steps) or not np.isin(flags, (0, 1)).all():
        raise ValueError("terminal must hold true or false for each reward, or for each value")
    return np.concatenate([np.zeros((*shape, steps - flags.shape[-1])), flags], axis=-1)


def _episode_ids(value_model: Any, residual: Array) -> NDArray[np.intp] | None:
    if residual.ndim > 1:
        return np.repeat(np.arange(len(residual)), residual[0].size)
    return np.repeat(np.arange(len(value_model)), list(map(len, value_model))) if _is_ragged(value_model) else None
