"""Where batches come from: the common part, and fresh episodes of a testbed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.checks import Array
from closure_train.envs.testbeds import Testbed
from closure_train.models.heads import HeadShape
from closure_train.models.rssm import RSSM
from closure_train.objective import NEGLIGIBLE_DISCOUNT, Head, discounted_sums
from closure_train.recipe import Recipe

Batch = dict[str, NDArray[Any]]


class Source(ABC):
    """Draws the batches of `world_model_loss`, and builds the model that fits them."""

    observation_shape: tuple[int, ...]
    actions = 0
    action_choices: tuple[tuple[int, float], ...] = ()
    # What identifies the data, so that a checkpoint is not resumed on other data.
    fingerprint: Any

    def __init__(self, recipe: Recipe, heads: Mapping[str, Head]) -> None:
        self.recipe, self.heads = recipe, heads
        self.shapes: dict[str, HeadShape] = {}
        self.weights: dict[str, Array] = {}

    @abstractmethod
    def sequences(self, rng: np.random.Generator) -> Batch:
        """The observations, actions and targets of one batch."""

    def draw(self, step: int, rng: np.random.Generator) -> Batch:
        batch = self.sequences(rng)
        batch["noise"] = rng.standard_normal((*batch["observations"].shape[:2], self.recipe.width), np.float32)
        for name, head in self.heads.items():
            batch[f"weight/{name}"] = self.weights[name] * self.recipe.head_factor(step)
            if head.shuffle:
                targets = batch[f"targets/{name}"]
                batch[f"targets/{name}"] = rng.permutation(targets.reshape(-1, targets.shape[-1])).reshape(
                    targets.shape
                )
        return batch

    def model(self) -> RSSM:
        return RSSM(self.recipe, self.observation_shape, self.actions, self.shapes, self.action_choices)

    def _declare(self, name: str, size: int, largest: float) -> None:
        head = self.heads[name]
        self.shapes[name] = HeadShape(size, head.reads, head.bins, head.limit or math.log1p(largest))
        self.weights[name] = head.weights(size)


class TestbedSource(Source):
    """Fresh episodes at every step, as features and their basis, so that no frame is drawn.

    With `outputs`, heads have at least that many, the spare ones untrained. Models whose objectives differ in
    dimension then have one shape, and can be trained together.
    """

    __test__ = False

    def __init__(self, testbed: Testbed, recipe: Recipe, heads: Mapping[str, Head], outputs: int = 0) -> None:
        super().__init__(recipe, heads)
        self.testbed, self.fingerprint, self.observation_shape = testbed, testbed, testbed.observation_shape
        self._basis = testbed.basis.astype(np.float32)
        self._rows = {name: testbed.target_rows(head.targets) for name, head in heads.items()}
        self._discounts = {
            name: head.discount_columns(len(self._rows[name]))
            for name, head in heads.items()
            if head.discounts is not None
        }
        slowest = max((discounts.max(initial=0) for discounts in self._discounts.values()), default=0)
        self._future = math.ceil(math.log(NEGLIGIBLE_DISCOUNT, slowest)) if slowest else 0
        for name, rows in self._rows.items():
            largest = 1.0 if name in self._discounts else 3 * np.linalg.norm(rows, axis=1).max(initial=1)
            self._declare(name, heads[name].outputs(len(rows)), largest)
            spare = max(0, outputs - self.shapes[name].size)
            self.weights[name] = np.pad(self.weights[name], (0, spare))
            self.shapes[name] = self.shapes[name]._replace(size=len(self.weights[name]))

    def sequences(self, rng: np.random.Generator) -> Batch:
        length = self.recipe.length
        states = self.testbed.states(self.recipe.batch, length + self._future, rng)
        batch: Batch = {"observations": self.testbed.features(states[:, :length]), "basis": self._basis}
        for name, rows in self._rows.items():
            values = states @ rows.T
            if (discounts := self._discounts.get(name)) is not None:
                values = (1 - discounts) * discounted_sums(np.tanh(values), discounts)
            batch[f"targets/{name}"] = targets = np.full((len(states), length, self.shapes[name].size), np.nan, "f4")
            targets[..., : values.shape[-1]] = values[:, :length]
        return batch
