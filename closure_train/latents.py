"""Read latents out of a model, as the numpy arrays that `audit_latent` takes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from closure_theory.data.episodes import Episodes
from closure_theory.estimate.coordinates import column_order
from closure_theory.numerics.checks import Seed, to_numpy
from closure_train.models.rssm import RSSM, State
from closure_train.replay import checked_episodes, windows

_EPISODES_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Latents:
    """The stochastic latent and the recurrent state, each as one (steps, size) array for each episode."""

    z: list[NDArray[np.float32]]
    h: list[NDArray[np.float32]]


@torch.no_grad()
def filter_episodes(model: RSSM, episodes: Any, *, sample: bool = True, rng: Seed = 0) -> Latents:
    """The posterior states of an RSSM along whole episodes.

    Args:
        model: The trained model.
        episodes: `Episodes`, a file of them, or bare observations. Named columns are matched by name.
        sample: Whether z is drawn, as in training, or is its mean. A mean is noiseless, so a probe can read from it
            traces that the model itself cannot use.
        rng: Seeds the draws.
    """
    data, generator = _in_trained_order(checked_episodes(episodes), model), np.random.default_rng(rng)
    device, channels = model.observation_units.scale.device, len(model.observation_units.scale)
    if data.observations[0].shape[1] != channels:
        raise ValueError(f"the model reads {channels} observation columns, found {data.observations[0].shape[1]}")
    lengths = np.array([len(episode) for episode in data.observations])
    first_rows = np.cumsum(lengths) - lengths
    z, h = (np.empty((lengths.sum(), size), np.float32) for size in (model.latent.size, model.deter))

    def rows(arrays: Sequence[NDArray[Any]], running: NDArray[np.intp], time: int) -> Tensor:
        return torch.from_numpy(windows(arrays, running.tolist(), [time] * len(running), 1)[:, 0]).to(device)

    # Longest first, so that the episodes still running are always the leading ones.
    order = np.argsort(-lengths, kind="stable")
    for part in np.split(order, range(_EPISODES_AT_ONCE, len(order), _EPISODES_AT_ONCE)):
        for time in range(lengths[part[0]]):
            running = part[lengths[part] > time]
            observation = rows(data.observations, running, time)
            noise = torch.from_numpy(generator.standard_normal((len(running), model.latent.width), np.float32))
            if time == 0:
                state = model.start(observation, noise=sample and noise.to(device))
            else:
                action = None if data.actions is None else rows(data.actions, running, time - 1)
                state = State(*(values[: len(running)] for values in state))
                state = model.step(state, action, observation, noise=sample and noise.to(device))
            z[first_rows[running] + time], h[first_rows[running] + time] = state.z.cpu(), state.h.cpu()
    return Latents(np.split(z, first_rows[1:]), np.split(h, first_rows[1:]))


def _in_trained_order(data: Episodes, model: RSSM) -> Episodes:
    """Columns that share no name with the model's, as those of a bare array, are taken by position."""
    ordered: dict[str, Any] = {}
    for role, trained in model.columns.items():
        given, arrays = data.names.get(role, ()), getattr(data, role)
        if arrays is not None and set(trained) & set(given):
            order = column_order(tuple(trained), given, role)
            ordered[role] = [episode[:, order] for episode in arrays]
    return replace(data, **ordered)


def collect_activations(
    model: nn.Module,
    layers: str | Sequence[str],
    batches: Any,
    *,
    forward: Callable[[Any], object] | None = None,
) -> dict[str, Any]:
    """The outputs of named submodules of any torch model, in eval mode, joined over batches along the first axis.

    A layer that runs several times a batch, as a recurrent cell does, has its calls stacked along a second axis,
    which is then time. Of a layer that returns a tuple, the first item is taken. Torch's recurrent and attention
    layers give (batch, time, size) whatever their `batch_first`. Sequences of unequal lengths come as a list.

    Args:
        model: Any module. Its mode and hooks are as before afterwards.
        layers: Names from `model.named_modules()`.
        batches: One tensor or array, or an iterable of batches. A batch that is a tuple or list is passed as
            positional arguments, and a dictionary as keywords.
        forward: Called with each batch instead of the model, as in `lambda batch: model.encode(batch[0])`.
    """
    modules = dict(model.named_modules(remove_duplicate=False))
    calls: dict[str, list[NDArray[Any]]] = {name: [] for name in ([layers] if isinstance(layers, str) else layers)}
    if unknown := [name for name in calls if name not in modules]:
        raise ValueError(f"the model has no layer {unknown[0]!r}; its layers are {', '.join(filter(None, modules))}")
    outputs: dict[str, list[NDArray[Any]]] = {name: [] for name in calls}
    modes = {module: module.training for module in model.modules()}
    hooks = [modules[name].register_forward_hook(_recorder(name, seen)) for name, seen in calls.items()]
    every: Iterable[Any] = [batches] if hasattr(batches, "shape") or isinstance(batches, Mapping) else batches
    try:
        model.eval()
        for batch in every:
            with torch.no_grad():
                forward(batch) if forward else _call(model, batch)
            for name, seen in calls.items():
                if not seen:
                    raise ValueError(f"the layer {name!r} did not run; pass forward= to call the method that uses it")
                if len({output.shape for output in seen}) > 1:
                    raise ValueError(
                        f"the layer {name!r} ran {len(seen)} times with outputs of different shapes, as a shared "
                        "activation function does; name the layer before it"
                    )
                outputs[name].append(np.stack(seen, axis=1) if len(seen) > 1 else seen[0])
                seen.clear()
    finally:
        for hook in hooks:
            hook.remove()
        for module, training in modes.items():
            module.training = training
    if not all(outputs.values()):
        raise ValueError("batches is empty")
    return {name: _joined(parts) for name, parts in outputs.items()}


def _joined(batches: list[NDArray[Any]]) -> NDArray[Any] | list[NDArray[Any]]:
    if len({batch.shape[1:] for batch in batches}) == 1:
        return np.concatenate(batches)
    return [sequence for batch in batches for sequence in batch]


def _recorder(name: str, seen: list[NDArray[Any]]) -> Callable[[nn.Module, Any, Any], None]:
    def record(module: nn.Module, inputs: Any, output: Any) -> None:
        first = output[0] if isinstance(output, tuple | list) else output
        if isinstance(first, PackedSequence):
            raise ValueError(f"the layer {name!r} returns a packed sequence; name a layer after it is unpacked")
        array = to_numpy(first, f"the output of {name}")
        time_first = isinstance(module, nn.RNNBase | nn.MultiheadAttention) and not module.batch_first
        # A copy, because a later layer may work in place.
        seen.append((array.swapaxes(0, 1) if time_first and array.ndim == 3 else array).copy())

    return record


def _call(model: nn.Module, batch: Any) -> object:
    like = next(model.parameters(), torch.empty(0))

    def placed(value: Any) -> Any:
        if not isinstance(value, np.ndarray | Tensor):
            return value
        tensor = torch.as_tensor(value)
        return tensor.to(like.device, like.dtype if tensor.is_floating_point() else None)

    if isinstance(batch, Mapping):
        return model(**{name: placed(value) for name, value in batch.items()})
    return model(*map(placed, batch if isinstance(batch, tuple | list) else [batch]))
