"""The settings of a world model and of its training. They import no torch."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from closure_theory.numerics.checks import as_count, as_number, check_choice
from closure_train.envs.testbeds import Testbed
from closure_train.schedule import Schedule


@dataclass(frozen=True)
class Architecture:
    """The shape of an RSSM.

    Args:
        latent: "categorical" or "gaussian".
        width: The number of categorical or Gaussian variables in z.
        classes: The classes of each categorical variable.
        deter: The size of the recurrent state h.
        hidden: The units in the hidden layers of the encoder, posterior and decoder.
        head_hidden: The units in the hidden layers of the prior and the heads.
        depth: The channels of the first image layer, or DreamerV3's channel multiplier.
        layers: "small", which is quick on a CPU, or "dreamer" for DreamerV3's.
        unimix: The share of uniform probability mixed into each categorical.
    """

    latent: str = "categorical"
    width: int = 4
    classes: int = 32
    deter: int = 64
    hidden: int = 64
    head_hidden: int = 64
    depth: int = 8
    layers: str = "small"
    unimix: float = 0.01

    def __post_init__(self) -> None:
        check_choice(self.latent, "latent", ("categorical", "gaussian"))
        check_choice(self.layers, "layers", ("small", "dreamer"))
        as_number(self.unimix, "unimix", low=0, high=1, exclusive=True)
        for name in ("width", "classes", "deter", "hidden", "head_hidden", "depth"):
            object.__setattr__(self, name, as_count(getattr(self, name), name))


@dataclass(frozen=True)
class Recipe(Architecture, Schedule):
    """An `Architecture`, a `Schedule`, the batches and the loss.

    Args:
        batch: Sequences in a batch.
        length: Steps in a sequence.
        reconstruction: The weight of the squared error averaged over channels; None sums it instead.
        dynamics: The weight of the KL term that trains the prior.
        representation: The weight of the KL term that trains the posterior.
        free_nats: The KL of a step costs nothing below this.
        delay: The fraction of the steps before the heads' losses start. With none, a head can take the whole
            latent before reconstruction has begun.
        ramp: The fraction of the steps over which the heads' weights then rise.
        standardise: How logged observations are scaled: each "channel" to unit variance, or all by one "global"
            factor, which keeps their relative variances, or "none". Frames are never scaled by channel, and
            testbeds not at all.
    """

    batch: int = 32
    length: int = 4
    reconstruction: float | None = 128.0
    dynamics: float = 0.5
    representation: float = 0.1
    free_nats: float = 1.0
    delay: float = 0.0
    ramp: float = 0.0
    standardise: str = "channel"

    def __post_init__(self) -> None:
        Architecture.__post_init__(self)
        Schedule.__post_init__(self)
        check_choice(self.standardise, "standardise", ("channel", "global", "none"))
        for name in ("batch", "length"):
            object.__setattr__(self, name, as_count(getattr(self, name), name))
        for name in ("dynamics", "representation", "free_nats", "delay", "ramp"):
            as_number(getattr(self, name), name, low=0)
        if self.reconstruction is not None:
            as_number(self.reconstruction, "reconstruction", low=0)

    def head_factor(self, step: int) -> float:
        """The share of their weights that the heads have at `step`."""
        since = step / self.steps - self.delay
        return 0.0 if since < 0 else min(1.0, since / self.ramp) if self.ramp else 1.0


_SMALL = Recipe(learning_rate=3e-3, warmup=50, decay=0.3, clip=100.0)
PRESETS = {
    "pixels": dataclasses.replace(_SMALL, steps=1000, depth=4, delay=0.25, ramp=0.2),
    "vectors": dataclasses.replace(_SMALL, steps=600, latent="gaussian", deter=32, head_hidden=32),
    # Standardised channels have about ten times the variance of a testbed's.
    "episodes": dataclasses.replace(_SMALL, steps=1500, latent="gaussian", width=8, length=8, reconstruction=16.0),
    "dreamer": Recipe(
        layers="dreamer",
        width=32,
        classes=4,
        deter=512,
        depth=4,
        batch=16,
        length=64,
        reconstruction=None,
        dynamics=1.0,
        standardise="none",
        steps=100_000,
        learning_rate=4e-5,
        warmup=1000,
    ),
}


def default_recipe(testbed: Testbed | None) -> str:
    """The preset for a testbed, or for logged episodes."""
    return "episodes" if testbed is None else "pixels" if testbed.kind == "blobs" else "vectors"


def make_recipe(base: str | Recipe, **changes: Any) -> Recipe:
    """A preset ("pixels", "vectors", "episodes" or "dreamer") or a recipe, with some settings changed."""
    if not isinstance(base, Recipe):
        check_choice(base, "recipe", PRESETS)
        base = PRESETS[base]
    if unknown := changes.keys() - vars(base).keys():
        raise TypeError(f"there is no setting {', '.join(sorted(unknown))}; the settings are {', '.join(vars(base))}")
    return dataclasses.replace(base, **changes)
