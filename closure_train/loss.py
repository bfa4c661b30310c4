"""The world model's loss: named terms for each step, weighted in one place."""

import math

import torch
from torch import Tensor

from closure_train.models.rssm import RSSM
from closure_train.recipe import Recipe


def world_model_loss(model: RSSM, batch: dict[str, Tensor], recipe: Recipe) -> dict[str, Tensor]:
    """The loss and its unweighted terms.

    The batch holds "observations" and "noise"; "targets/NAME" and "weight/NAME" for each head; and may hold
    "actions", "basis", and "valid", which is zero on the steps that pad a short episode.
    """
    observations, basis, valid = batch["observations"], batch.get("basis"), batch.get("valid")

    def mean(per_step: Tensor) -> Tensor:
        return per_step.mean() if valid is None else (per_step * valid).sum() / valid.sum()

    state = model.observe(observations, batch.get("actions"), noise=batch["noise"], basis=basis)
    prior = model.latent.parameters(model.prior(state.h))
    # The two KL terms have one value and differ only in where their gradients go, so one divergence serves both.
    scale = recipe.dynamics + recipe.representation
    share = recipe.dynamics / scale if scale else 0.0
    divergence = model.latent.divergence(_scale_gradient(state.distribution, 1 - share), _scale_gradient(prior, share))
    channels = math.prod(model.observation_shape)
    terms = {
        "reconstruction": mean(model.reconstruction_error(state, observations, basis)) / channels,
        "kl": mean(divergence.detach()),
    }
    loss = (channels if recipe.reconstruction is None else recipe.reconstruction) * terms["reconstruction"]
    loss = loss + scale * mean(divergence.clamp(min=recipe.free_nats))
    for name in (key.removeprefix("targets/") for key in batch if key.startswith("targets/")):
        readout = model.readout(name)
        errors = readout.loss(state.read_by(readout), batch[f"targets/{name}"])
        terms[f"head/{name}"] = mean(errors.detach().sum(-1))
        loss = loss + mean((errors * batch[f"weight/{name}"]).sum(-1))
    return {"loss": loss, **terms}


def _scale_gradient(x: Tensor, factor: float) -> Tensor:
    return torch.lerp(x.detach(), x, factor)
