"""Plan with, and evaluate, an RSSM that `fit` trained."""

from collections.abc import Callable

import torch
from torch import Tensor

from closure_theory.control.model import WorldModel
from closure_theory.data.episodes import Episodes
from closure_train.adapters.torch_model import from_torch
from closure_train.models.rssm import RSSM, State
from closure_train.objective import Head

_REWARD, _VALUE = "reward", "onward value"


def control_heads(episodes: Episodes, *, gamma: float = 0.9, weight: float = 8.0, reads: str = "hz") -> dict[str, Head]:
    """The heads that `from_rssm` reads, to pass to `fit`: the reward, and the value of the policy that was logged.

    Args:
        episodes: The episodes to be trained on.
        gamma: The value's discount. Episodes that time out must be several times 1 / (1 − gamma) steps long.
        weight, reads: As in `Head`.
    """
    if episodes.rewards is None:
        raise ValueError("episodes has no rewards")
    return {_REWARD: Head("reward", weight, reads), _VALUE: Head(episodes.rewards, weight, reads, discounts=gamma)}


def from_rssm(model: RSSM) -> WorldModel:
    """An RSSM as a recurrent `WorldModel`, whose latent is h followed by the mean of z.

    It has a `reward` if it was trained with the head `{"reward": Head("reward")}`, and a `value` too if with
    `control_heads`.
    """
    if not isinstance(model, RSSM):
        raise TypeError(f"model must be an RSSM, such as fit(...).model, found {type(model).__name__}")
    last: list[Tensor] = []

    def state(latent: Tensor) -> State:
        return State(latent[:, : model.deter], latent[:, model.deter :], latent.new_empty(0))

    def step(latent: Tensor, action: Tensor) -> Tensor:
        # The reward head reads the next state, which a planner asks for straight after the reward.
        remembered = last.copy()
        last.clear()
        if remembered and torch.equal(remembered[0], latent) and torch.equal(remembered[1], action):
            return remembered[2]
        return model.step(state(latent), action, noise=False).features

    def reward(latent: Tensor, action: Tensor) -> Tensor:
        # Copies, because the tensors share memory with arrays that the caller may change in place.
        last[:] = latent.clone(), action.clone(), model.step(state(latent), action, noise=False).features
        return model.predict(state(last[2]), _REWARD)

    methods: dict[str, Callable[..., Tensor]] = {
        "encode": lambda observation: model.start(observation, noise=False).features,
        "correct": lambda predicted, observation: model.correct(state(predicted), observation, noise=False).features,
        "step": step,
    }
    if _has_head(model, _REWARD):
        methods["reward"] = reward
    if _has_head(model, _VALUE):
        methods["value"] = lambda latent: model.predict(state(latent), _VALUE)
    return from_torch(model, **methods)


def _has_head(model: RSSM, name: str) -> bool:
    try:
        model.readout(name)
    except ValueError:
        return False
    return True
