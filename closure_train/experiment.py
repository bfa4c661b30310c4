"""One world model on one testbed: its cell, and what the theory predicts for it. It imports no torch."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from closure_theory.results import to_plain
from closure_train.envs.testbeds import Testbed
from closure_train.objective import Head
from closure_train.recipe import Recipe
from closure_train.records import Cell

if TYPE_CHECKING:
    from closure_theory.ceiling import Allocation


@dataclass(frozen=True, eq=False)
class Experiment:
    """A testbed, a head and a recipe. `curve` is how many times the closure is probed during training."""

    testbed: Testbed
    head: Head
    recipe: Recipe
    curve: int = 0

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Experiment":
        return cls(Testbed(**config["testbed"]), Head(**config["head"]), Recipe(**config["recipe"]), config["curve"])

    def cell(self, seed: int = 0) -> Cell:
        """The cell that trains and measures this model, grouped with all others of the same shape."""
        testbed, head = self.testbed, self.head
        outputs = head.outputs(len(testbed.target_rows(head.targets)))
        head.weights(outputs)
        features = (testbed.size if testbed.kind == "planted" else testbed.closure) + testbed.distractors
        # A two-hot head's limit follows from its targets unless it is given or they are values.
        limit = head.bins and (head.limit or (head.discounts is None and head.targets))
        shape = [testbed.observation_shape, features, max(outputs, testbed.closure), head.reads, head.bins]
        group = json.dumps(to_plain([self.recipe, self.curve, shape, limit]))
        return Cell("closure_train.measure:world_model", self, seed, group)

    def prediction(self) -> "Allocation":
        """The linear-Gaussian optimum of the same loss at the same width, on the closure's coordinates.

        Its weights are on the scale of the head's. A value head is treated as a regression on its rewards' arguments.
        """
        from closure_theory.ceiling import predict_allocation

        testbed, head = self.testbed, self.head
        covariance, cross = testbed.moments()
        scale = self.recipe.reconstruction
        # A loss with no reconstruction at all is the limit of one with very little.
        scale = math.prod(testbed.observation_shape) if scale is None else max(scale, 1e-9)
        rows = testbed.target_rows(head.targets)
        weights = head.weights(head.outputs(len(rows)))
        weight = weights.max(initial=0.0)
        rows = np.sqrt(weights[:, None] / weight) * rows if weight else rows
        return predict_allocation(
            scale * covariance,
            None if head.shuffle else math.sqrt(scale) * rows @ cross,
            width=self.recipe.width,
            weight=float(weight),
            closure_cross_cov=math.sqrt(scale) * cross[: testbed.closure],
            closure_cov=1.0,
        )
