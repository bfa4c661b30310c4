"""Train a world model on a testbed or on logged episodes."""

import functools
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from closure_theory.numerics.checks import Seed, as_count
from closure_theory.results import Result, Summary
from closure_train.checkpoint import Checkpoint
from closure_train.envs.testbeds import Testbed
from closure_train.latents import Latents, filter_episodes
from closure_train.loop import History, optimise, seeded
from closure_train.loss import world_model_loss
from closure_train.models.heads import HeadShape
from closure_train.models.rssm import RSSM
from closure_train.objective import named_heads
from closure_train.recipe import Architecture, Recipe, default_recipe, make_recipe
from closure_train.replay import EpisodeSource, checked_episodes
from closure_train.sources import Source, TestbedSource

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from closure_theory.audit import LatentAudit

PROBE_EPISODES = 768
PROBE_LENGTH = 8


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """A trained `model`, with its `recipe` and the `history` of its losses."""

    model: RSSM = field(repr=False)
    recipe: Recipe
    history: History
    _testbed: Testbed | None = None

    def latents(self, episodes: Any, *, sample: bool = True, rng: Seed = 0) -> Latents:
        """The posterior states along `episodes`; see `filter_episodes`."""
        return filter_episodes(self.model, episodes, sample=sample, rng=rng)

    def audit(self, episodes: Any = None, closure: Any = None, *, rng: Seed = 0, **options: Any) -> "LatentAudit":
        """How much of the closure the sampled z holds, and how much leaks through h.

        Args:
            episodes: Episodes that the model was not trained on. A testbed supplies fresh ones itself.
            closure: The coordinates to look for, at the same steps; by default the episodes' query.
            rng: Seeds the fresh episodes, the draws of z and the probe.
            options: Passed to `audit_latent`.
        """
        from closure_theory.audit import audit_latent

        generator = np.random.default_rng(rng)
        if episodes is None:
            if self._testbed is None:
                raise ValueError("pass episodes that the model was not trained on: it may have memorised the others")
            episodes = self._testbed.episodes(PROBE_EPISODES, PROBE_LENGTH, generator)
        data = checked_episodes(episodes)
        if closure is None:
            if data.query is None:
                raise ValueError("the episodes have no query, so pass closure: the coordinates to look for")
            closure, options = data.query, {"names": data.names.get("query") or None, **options}
        latents = self.latents(data, rng=generator)
        return audit_latent(latents.z, closure, rng=generator, **{"recurrent": latents.h, **options})

    def summary(self) -> Summary:
        losses = self.history.losses
        shown = losses[:-1:4] + losses[-1:]
        table = {name: [row[name] for row in shown] for name in (shown[0] if shown else ())}
        size = sum(parameter.numel() for parameter in self.model.parameters())
        title = f"RSSM with a {self.recipe.latent} latent of width {self.recipe.width} and {size:,} parameters"
        return Summary(title, table, f"Trained for {self.recipe.steps:,} steps.")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each term of the loss over training."""
        from closure_train.plots import plot_losses

        return plot_losses(self.history.losses, ax)


def fit(
    data: Any,
    heads: Any = None,
    *,
    recipe: str | Recipe | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: bool = True,
    checkpoint: str | PathLike[str] | None = None,
    checkpoint_every: int = 500,
    **settings: Any,
) -> Fit:
    """Train an RSSM to reconstruct its observations and to predict the heads' targets.

    Args:
        data: A `Testbed`, `Episodes`, a file or table that `load_episodes` reads, or bare observations.
        heads: A `Head`, just its targets, or a dictionary of them by name. A single head is called "target".
            With None the model only reconstructs.
        recipe: A `Recipe`, or "pixels", "vectors", "episodes" or "dreamer". By default, the one that suits `data`.
        seed: Decides the weights, the batches and the draws of z.
        device: Where to train; CUDA if there is one, by default.
        progress: Whether to show a progress bar.
        checkpoint: A safetensors file to save to, and to resume from if it exists. `load_model` reads it.
        checkpoint_every: Steps between saves.
        settings: Changes to the recipe, such as `width=8`, `latent="gaussian"` or `steps=5000`.

    Raises:
        Diverged: The loss or its gradient stopped being finite.
    """
    testbed = data if isinstance(data, Testbed) else None
    chosen, named = make_recipe(recipe or default_recipe(testbed), **settings), named_heads(heads)
    source: Source = (
        TestbedSource(testbed, chosen, named) if testbed else EpisodeSource(checked_episodes(data), chosen, named)
    )
    with seeded(as_count(seed, "seed", minimum=0)):
        model = source.model()
    description = {
        **{name: value for name, value in vars(chosen).items() if name != "steps"},
        "data": source.fingerprint,
        "objective": {
            name: {**vars(head), "targets": head.targets if testbed else None} for name, head in named.items()
        },
        "shapes": [source.observation_shape, source.actions, source.shapes, source.action_choices],
        "columns": model.columns,
    }
    history = optimise(
        model,
        source.draw,
        functools.partial(world_model_loss, recipe=chosen),
        chosen,
        seed=seed,
        device=device,
        progress=progress,
        checkpoint=checkpoint,
        checkpoint_every=checkpoint_every,
        settings=description,
    )
    return Fit(model, chosen, history, testbed)


def load_model(path: str | PathLike[str]) -> RSSM:
    """The model in a checkpoint that `fit` wrote, on the CPU. Nothing in the file is executed."""
    saved = Checkpoint.load(path)
    settings = saved.notes["settings"]
    if "shapes" not in settings:
        raise ValueError(f"{path} was not written by fit, so it does not describe an RSSM")
    observation_shape, actions, heads, choices = settings["shapes"]
    architecture = Architecture(**{item.name: settings[item.name] for item in fields(Architecture)})
    with seeded(0):
        model = RSSM(architecture, observation_shape, actions, {k: HeadShape(*v) for k, v in heads.items()}, choices)
    model.load_state_dict(saved.weights)
    model.columns = settings["columns"]
    return model.eval()
