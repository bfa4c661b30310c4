"""The benchmark's baseline: the small RSSM as one would write it with torch's stock layers.

It is no straw man: the encoder, prior and decoder run once for all steps, frames are drawn by one matrix product,
Adam is fused, and denormal numbers are flushed.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution, Independent, Normal, OneHotCategoricalStraightThrough, kl_divergence

from closure_theory.audit import LatentAudit, audit_latent
from closure_train.envs.testbeds import Testbed
from closure_train.recipe import Recipe
from closure_train.training import PROBE_EPISODES, PROBE_LENGTH


def _hidden(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.SiLU())


class PlainRSSM(nn.Module):
    def __init__(self, testbed: Testbed, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        categorical, hidden, deter, depth = recipe.latent == "categorical", recipe.hidden, recipe.deter, recipe.depth
        self.stoch = recipe.width * (recipe.classes if categorical else 1)
        outputs, side, patch = self.stoch * (1 if categorical else 2), testbed.size, testbed.size // 8
        if testbed.kind == "blobs":
            self.encoder = nn.Sequential(
                *(nn.Unflatten(1, (1, side, side)), nn.Conv2d(1, depth, patch, patch), nn.SiLU()),
                *(nn.Conv2d(depth, 2 * depth, 2, 2), nn.SiLU(), nn.Flatten(), _hidden(32 * depth, hidden)),
            )
            self.decoder = nn.Sequential(
                *(_hidden(deter + self.stoch, hidden), nn.Linear(hidden, 32 * depth), nn.SiLU()),
                *(nn.Unflatten(1, (2 * depth, 4, 4)), nn.ConvTranspose2d(2 * depth, depth, 2, 2), nn.SiLU()),
                *(nn.ConvTranspose2d(depth, 1, patch, patch), nn.Flatten()),
            )
        else:
            self.encoder = nn.Sequential(nn.Linear(side, hidden), nn.SiLU())
            self.decoder = nn.Sequential(nn.Linear(deter + self.stoch, hidden), nn.SiLU(), nn.Linear(hidden, side))
        self.cell = nn.GRUCell(self.stoch, deter)
        self.posterior = nn.Sequential(_hidden(deter + hidden, hidden), nn.Linear(hidden, outputs))
        self.prior = nn.Sequential(_hidden(deter, recipe.head_hidden), nn.Linear(recipe.head_hidden, outputs))
        self.head = nn.Sequential(
            _hidden(self.stoch, recipe.head_hidden), nn.Linear(recipe.head_hidden, testbed.closure)
        )

    def distribution(self, output: Tensor) -> Distribution:
        recipe = self.recipe
        if recipe.latent == "gaussian":
            mean, spread = output.chunk(2, -1)
            return Independent(Normal(mean, nn.functional.softplus(spread) + 0.1, False), 1, False)
        masses = output.unflatten(-1, (recipe.width, -1)).softmax(-1)
        mixed = (1 - recipe.unimix) * masses + recipe.unimix / recipe.classes
        return Independent(OneHotCategoricalStraightThrough(mixed, validate_args=False), 1, False)

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        """h, z and the posterior's outputs."""
        embeddings = self.encoder(frames.flatten(0, 1)).unflatten(0, frames.shape[:2])
        h, steps = frames.new_zeros(len(frames), self.recipe.deter), list[tuple[Tensor, Tensor, Tensor]]()
        for embedding in embeddings.unbind(1):
            h = self.cell(steps[-1][1], h) if steps else h
            output = self.posterior(torch.cat([h, embedding], -1))
            steps.append((h, self.distribution(output).rsample().flatten(1), output))
        return tuple(torch.stack(parts, 1) for parts in zip(*steps, strict=True))

    def loss(self, frames: Tensor, targets: Tensor, weight: float) -> Tensor:
        recipe, (h, z, posterior) = self.recipe, self(frames)
        prior = self.prior(h)
        dynamics, representation = (
            kl_divergence(self.distribution(q), self.distribution(p)).clamp(min=recipe.free_nats).mean()
            for q, p in ((posterior.detach(), prior), (posterior, prior.detach()))
        )
        error = nn.functional.mse_loss(self.decoder(torch.cat([h, z], -1).flatten(0, 1)), frames.flatten(0, 1))
        return (
            (recipe.reconstruction or frames.shape[-1]) * error
            + recipe.dynamics * dynamics
            + recipe.representation * representation
            + weight * (self.head(z) - targets).square().sum(-1).mean()
        )


def train(testbed: Testbed, recipe: Recipe) -> PlainRSSM:
    """A model trained on the whole closure at weight 8."""
    model, rng, basis = PlainRSSM(testbed, recipe), np.random.default_rng(0), torch.tensor(testbed.basis).float()
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    torch.set_flush_denormal(True)
    for step in range(recipe.steps):
        states = testbed.states(recipe.batch, recipe.length, rng)
        frames = torch.tensor(testbed.features(states)).float() @ basis
        optimiser.zero_grad()
        model.loss(
            frames, torch.tensor(states[..., : testbed.closure]).float(), 8 * recipe.head_factor(step)
        ).backward()
        nn.utils.clip_grad_norm_(model.parameters(), recipe.clip or np.inf, foreach=True)
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * recipe.factor(step)
        optimiser.step()
    torch.set_flush_denormal(False)
    return model


@torch.no_grad()
def audit(model: PlainRSSM, testbed: Testbed) -> LatentAudit:
    episodes = testbed.episodes(PROBE_EPISODES, PROBE_LENGTH, rng=1)
    h, z, _ = model(torch.from_numpy(np.stack(episodes.observations)))
    return audit_latent(z, episodes.query, recurrent=h, split="episodes", folds=3)
