"""What a head is asked to predict. It imports no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from closure_theory.numerics.checks import Array, as_count, as_finite, as_number, check_choice

# A sampled return is complete once the discount has fallen this low.
NEGLIGIBLE_DISCOUNT = 0.05
DEFAULT_HEAD = "target"


@dataclass(frozen=True, eq=False)
class Head:
    """A prediction that the latent is trained to support.

    Args:
        targets: On a testbed: a number d, for the first d closure coordinates, or a matrix whose rows weigh the
            closure's coordinates and, if longer, then the distractors'. On episodes: "query"; "reward", which
            is the one earned on arriving at a step; the result of `suggest_targets`; or one (steps, targets)
            array for each episode, with NaN where a target is unknown.
        weight: The weight of each target's loss, or one for all. Targets of episodes are standardised first.
        reads: "z", or "hz" to let the head see the recurrent state too, which lets it bypass z.
        discounts: Predict the discounted sums of the targets instead: one discount for each target, or several
            for a single one. A discount of 0 is the target itself. On a testbed the rewards that are summed
            are (1 - discount) × tanh(target).
        bins: Predict a two-hot distribution over this many bins, instead of regressing.
        limit: The bins are evenly spaced in symlog space, on [-limit, limit]. By default they cover the targets.
        shuffle: Permute the targets over each batch: a control that keeps the head and removes the signal.
    """

    targets: Any
    weight: float | Sequence[float] = 8.0
    reads: str = "z"
    discounts: float | Sequence[float] | None = None
    bins: int | None = None
    limit: float | None = None
    shuffle: bool = False

    def __post_init__(self) -> None:
        check_choice(self.reads, "reads", ("z", "hz"))
        if (as_finite(self.weight, "weight") < 0).any():
            raise ValueError(f"weight must not be negative, found {self.weight}")
        discounts = as_finite(0 if self.discounts is None else self.discounts, "discounts")
        if not discounts.size or discounts.min() < 0 or discounts.max() >= 1:
            raise ValueError(f"discounts must be at least 0 and below 1, found {self.discounts}")
        if self.bins is not None:
            as_count(self.bins, "bins", minimum=2)
        if self.limit is not None:
            as_number(self.limit, "limit", low=0, high=80, exclusive=True)

    def weights(self, size: int) -> Array:
        """One weight for each of `size` targets."""
        if np.shape(self.weight) not in ((), (size,)):
            raise ValueError(f"weight must be one number or one for each of {size} targets, found {self.weight}")
        return np.full(size, self.weight, dtype=float)

    def outputs(self, size: int) -> int:
        """How many numbers the head predicts from `size` targets or rewards."""
        return size if self.discounts is None else len(self.discount_columns(size))

    def discount_columns(self, size: int) -> Array:
        """The discount of each output, for `size` rewards."""
        discounts = np.atleast_1d(np.asarray(self.discounts, dtype=float))
        if size != 1 and len(discounts) not in (1, size):
            raise ValueError(f"discounts must be one number or one for each of {size} targets, found {self.discounts}")
        return np.broadcast_to(discounts, np.broadcast_shapes(discounts.shape, (size,)))


def value_head(targets: Any = "reward", discounts: float | Sequence[float] = (0.0, 0.5, 0.9), **options: Any) -> Head:
    """A two-hot head on a family of rewards and discounted values. Keywords are those of `Head`.

    Its bins are few: cross-entropy over many pays as much for refining one target as for starting another.
    """
    return Head(targets, discounts=discounts, **{"bins": 5, "weight": 32.0, **options})


def as_head(head: Any) -> Head:
    """A head as it is, and bare targets as a head with the defaults."""
    return head if isinstance(head, Head) else Head(head)


def named_heads(heads: Any) -> dict[str, Head]:
    """None, a head, bare targets, or a dictionary of those, as heads by name."""
    given = {} if heads is None else heads if isinstance(heads, Mapping) else {DEFAULT_HEAD: heads}
    for name in given:
        if not isinstance(name, str) or "." in name:
            raise ValueError(f"a head's name must be a string without dots, found {name!r}")
    return {name: as_head(head) for name, head in given.items()}


def discounted_sums(rewards: Array, discounts: Array) -> Array:
    """r(t) + γ r(t + 1) + ... to the end, along the second-last axis, with one discount for each column."""
    sums = rewards * np.ones_like(discounts)
    span, factor = 1, discounts
    while span < sums.shape[-2] and factor.any():
        # A zero discount must not carry a later NaN backwards.
        sums[..., :-span, :] += np.where(factor > 0, factor * sums[..., span:, :], 0.0)
        span, factor = 2 * span, factor * factor
    return sums
