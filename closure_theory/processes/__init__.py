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
from closure_theory.processes.losses import (
    BeliefLevel,
    LossCurve,
    belief_tree,
    entropy_rate,
    factoring_cost,
    optimal_loss,
)
from closure_theory.processes.noise import ChannelNoise, FeedbackNoise, with_noise
from closure_theory.processes.products import ProductSpace

__all__ = [
    "BeliefLevel",
    "ChannelNoise",
    "FactoredProcess",
    "FeedbackNoise",
    "GeneralizedHMM",
    "LossCurve",
    "Process",
    "ProductSpace",
    "Sample",
    "belief_tree",
    "biased_coin",
    "bloch_walk",
    "cycle",
    "entropy_rate",
    "even_process",
    "factoring_cost",
    "five_factors",
    "golden_mean",
    "matching_parentheses",
    "mess3",
    "mixture",
    "optimal_loss",
    "random_random_xor",
    "simple_nonunifilar_source",
    "with_noise",
    "zero_one_random",
]
