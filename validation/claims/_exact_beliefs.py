"""The geometry of the exact beliefs, against which trained models are read."""

from collections.abc import Mapping
from typing import Any

from scipy.special import rel_entr

from closure_theory.audit import effective_dimension
from closure_theory.processes import ChannelNoise, factoring_cost, five_factors

_LENGTH = 8
_LOSS_BATCH = 2000


def exact_beliefs(config: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """Effective dimensions at the positions that a model reads, and the gaps of two predictors that know less."""
    clean = five_factors(chained=config.get("chained", False))
    if "noise" in config:
        noisy = ChannelNoise(clean, config["epsilon"])
        return {"factoring_cost": factoring_cost(noisy, _LENGTH, batch=config["batch"] // 10, rng=seed).mean}
    sample = clean.sample(config["batch"], _LENGTH - 1, rng=seed)
    factored, joint = effective_dimension(sample.states), effective_dimension(clean.space.product(sample.states))
    tokens, states = (
        sample.tokens[:_LOSS_BATCH].reshape(-1, 1),
        sample.states[:_LOSS_BATCH].reshape(-1, 1, clean.state_size),
    )
    divergence = rel_entr(clean.next_token_distribution(states), clean.next_token_distribution(clean.filter(tokens)))
    return {
        "factored_dimension": factored.dimension,
        "factored_shares": factored.shares[: clean.space.factored_dimension],
        "joint_dimension": joint.dimension,
        "joint_shares": joint.shares[:-1],
        "joint_ambient": clean.space.joint_dimension,
        # The first prediction of a sequence has no last token, and no gap.
        "last_token_gap": divergence.sum(axis=-1).mean() * (_LENGTH - 1) / _LENGTH,
    }
