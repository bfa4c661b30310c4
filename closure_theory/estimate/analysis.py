"""One question asked of scanned data. Each answer is computed on first use, from the moments alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from closure_theory.estimate.cva import Decomposition, Question, resolution
from closure_theory.estimate.held_out import HeldOut, cross_validate
from closure_theory.estimate.moments import Moments, regroup
from closure_theory.estimate.rank_test import Evidence, weigh_directions
from closure_theory.estimate.scan import Plan, Scan
from closure_theory.estimate.short_series import with_held_out_pairs
from closure_theory.numerics.checks import Array
from closure_theory.spectrum.result import ClosureSpectrum, Prediction, error_floor


@dataclass(frozen=True, eq=False)
class Analysis:
    """The blocks of windows, their overall mean and covariance, and the horizon and condition asked about."""

    plan: Plan
    blocks: list[Moments]
    moments: tuple[Array, Array]
    resolution: Array
    alpha: float
    seed: int
    horizon: int
    given_actions: bool = False

    @classmethod
    def of(cls, plan: Plan, scan: Scan, alpha: float, seed: int) -> "Analysis":
        blocks = regroup(scan.blocks)
        moments = Moments.merged(blocks).mean_and_covariance()
        if not np.isfinite(moments[1].diagonal()).all():
            raise ValueError("the squares of the data overflow; rescale it to below 1e150")
        least = resolution(*moments, blocks[0].shapes, plan.rounding)
        return cls(plan, blocks, moments, least, alpha, seed, plan.window.horizon)

    def asking(self, horizon: int, *, given_actions: bool) -> "Analysis":
        return replace(self, horizon=horizon, given_actions=given_actions)

    @property
    def windows(self) -> int:
        return sum(block.count for block in self.blocks)

    @cached_property
    def fit(self) -> Decomposition:
        question = Question.of(self.plan.window, self.horizon, self.given_actions, self.resolution)
        return Decomposition(*self.moments, question)

    @cached_property
    def evidence(self) -> Evidence:
        flipped = weigh_directions(self.fit, self.blocks, self.alpha, self.seed)
        return with_held_out_pairs(flipped, self.fit, self.blocks, self.alpha)

    @cached_property
    def held_out(self) -> HeldOut:
        return cross_validate(self.blocks, self.fit.question, len(self.fit.correlations))

    @cached_property
    def closure(self) -> ClosureSpectrum:
        """The spectrum of the real canonical variates: the others hold only noise, which would lower the floors."""
        fit, real = self.fit, self.evidence.real
        correlations, predictable = fit.correlations[real], fit.query_covariance[real].T
        hankel: Array = np.linalg.svdvals(predictable)
        dimension, variance = fit.future_rank, float(fit.query.variances(fit.covariance).sum())
        return ClosureSpectrum(
            correlations=correlations,
            hankel_singular_values=hankel,
            rank=len(correlations),
            query_dimension=dimension,
            query_variance=variance,
            floor=error_floor(correlations, dimension),
            variance_floor=error_floor(hankel, variance if dimension else 0.0),
            horizon=self.horizon,
            notes=(),
            _prediction=Prediction(np.diag(correlations), predictable, np.eye(len(correlations))),
        )
