"""Token processes with exact predictive states: generalized HMMs, their products, and noise on top."""

from closure_theory.processes.base import Process, Sample
from closure_theory.processes.catalogue import (
    biased_coin,
    bloch_walk,
    cycle,
    even_process,
    five_factors,
    golden_mean,
    matching_parentheses,
    mess3,
    random_random_xor,
    simple_nonunifilar_source,
    zero_one_random,
)
from closure_theory.processes.factored import FactoredProcess
from closure_theory.processes.ghmm import GeneralizedHMM, mixture
from closure_theory.processes.noise import ChannelNoise, FeedbackNoise, with_noise
from closure_theory.processes.products import ProductSpace

__all__ = [
    "ChannelNoise",
    "FactoredProcess",
    "FeedbackNoise",
    "GeneralizedHMM",
    "Process",
    "ProductSpace",
    "Sample",
    "biased_coin",
    "bloch_walk",
    "cycle",
    "even_process",
    "five_factors",
    "golden_mean",
    "matching_parentheses",
    "mess3",
    "mixture",
    "random_random_xor",
    "simple_nonunifilar_source",
    "with_noise",
    "zero_one_random",
]
