"""An action-conditioned recurrent state-space model.

Sequences are (batch, time, ...), observations are flat and in the user's units, and action t is the one taken
after observation t.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from closure_train.models import codecs
from closure_train.models.distributions import Categorical, Gaussian
from closure_train.models.heads import HeadShape, Readout, Standardiser
from closure_train.models.layers import GRU, BlockGRU, activation, dense, hidden_layers
from closure_train.recipe import Architecture


class State(NamedTuple):
    """The recurrent state, the stochastic latent, and the parameters of the distribution that z came from."""

    h: Tensor
    z: Tensor
    distribution: Tensor

    @property
    def features(self) -> Tensor:
        return torch.cat([self.h, self.z], -1)

    def read_by(self, readout: Readout) -> Tensor:
        return self.features if readout.shape.reads == "hz" else self.z

    def at(self, time: int) -> "State":
        """One step of a sequence of states."""
        return State(*(part[:, time] for part in self))


class RSSM(nn.Module):
    """h(t) follows from h, z and the action at t - 1; z(t) from h(t) and, in the posterior, the observation.

    Every method that draws z takes `noise`: standard normal numbers, `width` of them a step, or True to draw
    them, or False for the mean of z.

    Args:
        architecture: The sizes and kinds of the layers.
        observation_shape: (channels,) or, for frames, (height, width, colours).
        actions: The number of action columns.
        heads: The heads, by name.
        action_choices: For discrete actions, every (column, value) that occurs. They are one-hot inside the model.

    Attributes:
        columns: The names of the "observations" and "actions" columns that it was trained on, if they had any.
    """

    def __init__(
        self,
        architecture: Architecture,
        observation_shape: Sequence[int],
        actions: int = 0,
        heads: Mapping[str, HeadShape] | None = None,
        action_choices: Sequence[tuple[int, float]] = (),
    ) -> None:
        super().__init__()
        deter, hidden, head_hidden = architecture.deter, architecture.hidden, architecture.head_hidden
        dreamer = architecture.layers == "dreamer"
        self.deter, self.actions, self.observation_shape = deter, actions, tuple(observation_shape)
        self.columns: Mapping[str, Sequence[str]] = {}
        self.latent: Categorical | Gaussian = (
            Categorical(architecture.width, architecture.classes, architecture.unimix)
            if architecture.latent == "categorical"
            else Gaussian(architecture.width)
        )
        stoch = self.latent.size
        self.observation_units = Standardiser(math.prod(observation_shape))
        self.action_units = Standardiser(actions)
        self.codec = _codec(architecture, self.observation_shape, deter + stoch)
        self._choices, inputs = action_choices, len(action_choices) or actions
        self.cell = BlockGRU(deter, stoch, inputs, hidden) if dreamer else GRU(deter, stoch, inputs)
        # The posterior's first layer is split, so that the observations' half runs once for all steps.
        self.posterior_from_embedding = dense(self.codec.size, hidden, dreamer)
        self.posterior_from_state = dense(deter, hidden, dreamer, bias=False)
        self.posterior = nn.Sequential(activation(hidden, dreamer), dense(hidden, self.latent.inputs, dreamer))
        self.prior = nn.Sequential(
            hidden_layers(deter, head_hidden, 2 if dreamer else 1, dreamer),
            dense(head_hidden, self.latent.inputs, dreamer),
        )
        self.heads = nn.ModuleDict()
        for name, shape in (heads or {}).items():
            inputs = stoch + (deter if shape.reads == "hz" else 0)
            self.heads[_head_key(name)] = Readout(shape, inputs, head_hidden, dreamer)

    def observe(
        self,
        observations: Tensor,
        actions: Tensor | None = None,
        *,
        noise: Tensor | bool = True,
        basis: Tensor | None = None,
    ) -> State:
        """The posterior states along sequences. With `basis`, the observations are `observations @ basis`."""
        evidence = self._evidence(observations.flatten(0, 1), basis).unflatten(0, observations.shape[:2])
        taken = self._standard_actions(actions)
        states: list[State] = []
        for time, seen in enumerate(evidence.unbind(1)):
            h = self.cell(*states[-1][:2], None if taken is None else taken[:, time - 1]) if states else None
            states.append(self._correct(h, seen, noise if isinstance(noise, bool) else noise[:, time]))
        return _stack(states)

    def imagine(self, state: State, actions: Tensor | int, *, noise: Tensor | bool = True) -> State:
        """The prior states that follow `state`, one for each action, or for a number of steps without actions."""
        states = []
        for time, action in enumerate(actions.unbind(1) if isinstance(actions, Tensor) else [None] * actions):
            state = self.step(state, action, noise=noise if isinstance(noise, bool) else noise[:, time])
            states.append(state)
        return _stack(states)

    def start(self, observation: Tensor, *, noise: Tensor | bool = True) -> State:
        """The posterior state at the first observation, (batch, channels), of some episodes."""
        return self._correct(None, self._evidence(observation, None), noise)

    def step(
        self, state: State, action: Tensor | None, observation: Tensor | None = None, *, noise: Tensor | bool = True
    ) -> State:
        """The state after `action`: the posterior given the observation that followed, or the prior without it."""
        h = self.cell(state.h, state.z, self._standard_actions(action))
        if observation is None:
            return self._draw(h, self.prior(h), noise)
        return self._correct(h, self._evidence(observation, None), noise)

    def correct(self, state: State, observation: Tensor, *, noise: Tensor | bool = True) -> State:
        """The posterior state that a prior state becomes once its observation is seen."""
        return self._correct(state.h, self._evidence(observation, None), noise)

    def decode(self, state: State) -> Tensor:
        """The reconstructed observations."""
        flat = self.codec.decode(state.features.flatten(0, -2))
        return self.observation_units.inverse(flat).unflatten(0, state.h.shape[:-1])

    def predict(self, state: State, head: str = "target") -> Tensor:
        """A head's expected targets, in the units that it was given."""
        readout = self.readout(head)
        return readout(state.read_by(readout))

    def readout(self, head: str) -> Readout:
        readout = self.heads._modules.get(_head_key(head))
        if not isinstance(readout, Readout):
            raise ValueError(f"the model has no head {head!r}, only {[key.partition('_')[2] for key in self.heads]}")
        return readout

    def reconstruction_error(self, state: State, observations: Tensor, basis: Tensor | None = None) -> Tensor:
        """Each step's squared error, summed over the standardised channels."""
        values = self._standard_observations(observations.flatten(0, -2), basis)
        return self.codec.error(state.features.flatten(0, -2), values, basis).view(state.h.shape[:-1])

    def _standard_observations(self, values: Tensor, basis: Tensor | None) -> Tensor:
        return self.observation_units(values) if basis is None else values

    def _standard_actions(self, actions: Tensor | None) -> Tensor | None:
        found = 0 if actions is None else actions.shape[-1]
        if found != self.actions:
            raise ValueError(f"the model takes {self.actions} action columns, found {found}")
        if actions is None or not found:
            return None
        if self._choices:
            columns, values = zip(*self._choices, strict=True)
            return (actions[..., list(columns)] == actions.new_tensor(values)).float()
        # The action after an episode's last observation may be unknown, and nothing depends on it.
        return self.action_units(actions).nan_to_num(0.0)

    def _evidence(self, values: Tensor, basis: Tensor | None) -> Tensor:
        return self.posterior_from_embedding(self.codec.encode(self._standard_observations(values, basis), basis))

    def _correct(self, h: Tensor | None, evidence: Tensor, noise: Tensor | bool) -> State:
        if h is None:
            return self._draw(evidence.new_zeros(len(evidence), self.deter), self.posterior(evidence), noise)
        return self._draw(h, self.posterior(evidence + self.posterior_from_state(h)), noise)

    def _draw(self, h: Tensor, output: Tensor, noise: Tensor | bool) -> State:
        distribution = self.latent.parameters(output)
        if noise is False:
            return State(h, self.latent.mean(distribution), distribution)
        if noise is True:
            noise = torch.randn(*h.shape[:-1], self.latent.width, device=h.device)
        return State(h, self.latent.sample(distribution, noise), distribution)


def _head_key(name: str) -> str:
    """A prefix lets a head be called "values", which is a method of `ModuleDict`."""
    return f"head_{name}"


def _stack(states: Sequence[State]) -> State:
    return State(*(torch.stack(parts, 1) for parts in zip(*states, strict=True)))


def _codec(architecture: Architecture, shape: tuple[int, ...], features: int) -> codecs.Codec:
    dreamer = architecture.layers == "dreamer"
    if len(shape) == 1:
        return (codecs.SymlogCodec if dreamer else codecs.VectorCodec)(shape[0], features, architecture.hidden)
    if dreamer:
        return codecs.ConvCodec(shape, features, architecture.depth)
    return codecs.PatchCodec(shape, features, architecture.hidden, architecture.depth)
