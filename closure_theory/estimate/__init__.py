"""The closure of logged trajectories: lagged moments, canonical variates and a calibrated rank."""

from closure_theory.estimate.actions import ActionWarning
from closure_theory.estimate.api import estimate_closure
from closure_theory.estimate.diagnostics import Controls, HorizonSweep
from closure_theory.estimate.lifts import Lift, OneHot, Polynomial, RandomFourier
from closure_theory.estimate.result import ClosureEstimate

__all__ = [
    "ActionWarning",
    "ClosureEstimate",
    "Controls",
    "HorizonSweep",
    "Lift",
    "OneHot",
    "Polynomial",
    "RandomFourier",
    "estimate_closure",
]
