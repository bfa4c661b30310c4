"""The exact closure spectrum of linear systems, their Hankel values, reduction and simulation."""

from closure_theory.spectrum.closure import closure_spectrum
from closure_theory.spectrum.exact import exact_rank
from closure_theory.spectrum.hankel import hankel_singular_values
from closure_theory.spectrum.reduction import ReducedModel, balanced_reduction
from closure_theory.spectrum.result import ClosureSpectrum
from closure_theory.spectrum.simulation import Simulation, simulate, stationary_covariance
from closure_theory.spectrum.single import SystemSpectrum
from closure_theory.spectrum.stack import SpectrumStack
from closure_theory.spectrum.sweep import HorizonSweep, horizon_sweep

__all__ = [
    "ClosureSpectrum",
    "HorizonSweep",
    "ReducedModel",
    "Simulation",
    "SpectrumStack",
    "SystemSpectrum",
    "balanced_reduction",
    "closure_spectrum",
    "exact_rank",
    "hankel_singular_values",
    "horizon_sweep",
    "simulate",
    "stationary_covariance",
]
