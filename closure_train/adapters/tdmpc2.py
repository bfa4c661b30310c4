"""TD-MPC2 checkpoints as world models, without the original code, tensordict or a GPU."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from closure_theory.control.model import WorldModel
from closure_theory.control.planning import Planner
from closure_theory.numerics.checks import as_count
from closure_train.adapters.torch_model import from_torch
from closure_train.loop import pick_device
from closure_train.models.layers import symexp

# TD-MPC2's own search, for fewer than 20 action dimensions and episodes of 500 decisions.
TDMPC2_PLANNER = Planner(
    method="mppi", horizon=3, candidates=512, elites=64, iterations=6, initial_std=2.0, proposals=24, execute="elite"
)

_LAYER_KEYS = ("weight", "bias", "ln.weight", "ln.bias")
_SIMPLEX_SIZE = 8
_LARGEST_SYMLOG = 10.0
_LOG_STD_MIN, _LOG_STD_RANGE = -10.0, 12.0


class _Network(nn.Module):
    """Linear, LayerNorm and Mish layers. The last ends in a simplex if it is normed, and is plain otherwise."""

    def __init__(self, weights: Mapping[str, Tensor], prefix: str) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        depth = len({key.removeprefix(prefix).partition(".")[0] for key in weights if re.match(rf"{prefix}\d", key)})
        ends_in_simplex = prefix in ("_encoder.state.", "_dynamics.")
        for index in range(max(depth, 2)):
            names = _LAYER_KEYS if ends_in_simplex or index + 1 < depth else _LAYER_KEYS[:2]
            self.layers.append(nn.ParameterList(_tensor(weights, f"{prefix}{index}.{name}") for name in names))
        self.inputs: int = weights[f"{prefix}0.weight"].shape[-1]
        self.outputs: int = weights[f"{prefix}{depth - 1}.weight"].shape[-2]

    def forward(self, *inputs: Tensor, member: Any = ...) -> Tensor:
        """`member` picks one network of an ensemble."""
        x = torch.cat(inputs, dim=-1)
        for index, layer in enumerate(self.layers):
            weight, bias, *norm = (parameter[member] for parameter in layer.parameters())
            x = functional.linear(functional.mish(x) if index else x, weight, bias)
            if norm:
                x = functional.layer_norm(x, x.shape[-1:], norm[0], norm[1])
        return x.unflatten(-1, (-1, _SIMPLEX_SIZE)).softmax(dim=-1).flatten(-2) if norm else x


class _TDMPC2(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor], task: int | None, action_size: int | None) -> None:
        super().__init__()
        self._encoder, self._dynamics = _Network(weights, "_encoder.state."), _Network(weights, "_dynamics.")
        self._reward, self._pi = _Network(weights, "_reward."), _Network(weights, "_pi.")
        self._critics, self._members = _Network(weights, "_Qs.params."), len(weights["_Qs.params.0.weight"])
        self._task = nn.Parameter(_task_embedding(weights, task))
        self._observation_width = self._encoder.inputs - len(self._task)
        self._action_width = self._pi.outputs // 2
        self._action_size = _action_size(weights, task, action_size, self._action_width)
        self._log_std_min = float(weights.get("log_std_min", _LOG_STD_MIN))
        self._log_std_range = float(weights.get("log_std_dif", _LOG_STD_RANGE))
        expected = self._encoder.outputs + len(self._task) + self._action_width
        if {self._dynamics.inputs, self._reward.inputs, self._critics.inputs} != {expected}:
            raise ValueError(f"its dynamics, reward and Q networks do not all take {expected} inputs")

    def encode(self, observation: Tensor) -> Tensor:
        missing = self._observation_width - observation.shape[1]
        if missing < 0 or (missing and not len(self._task)):
            raise ValueError(
                f"the checkpoint takes observations of {self._observation_width} entries, found "
                f"{observation.shape[1]}; it was trained on another task"
            )
        return self._encoder(*self._with_task(functional.pad(observation, (0, missing))))

    def step(self, latent: Tensor, action: Tensor) -> Tensor:
        return self._dynamics(*self._with_task(latent), self._padded(action))

    def reward(self, latent: Tensor, action: Tensor) -> Tensor:
        return _decoded(self._reward(*self._with_task(latent), self._padded(action)))

    def value(self, latent: Tensor) -> Tensor:
        action = self.policy(latent, latent.new_zeros(len(latent), self._action_size))
        inputs = (*self._with_task(latent), self._padded(action))
        return torch.stack([_decoded(self._critics(*inputs, member=m)) for m in range(self._members)]).mean(dim=0)

    def policy(self, latent: Tensor, noise: Tensor) -> Tensor:
        mean, raw_log_std = self._pi(*self._with_task(latent)).chunk(2, dim=-1)
        log_std = self._log_std_min + self._log_std_range * (raw_log_std.tanh() + 1) / 2
        return (mean + self._padded(noise) * log_std.exp()).tanh()[:, : self._action_size]

    def _with_task(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        return rows, self._task.expand(len(rows), -1)

    def _padded(self, action: Tensor) -> Tensor:
        if action.shape[1] != self._action_size:
            raise ValueError(f"the checkpoint takes actions of {self._action_size} entries, found {action.shape[1]}")
        return functional.pad(action, (0, self._action_width - self._action_size))


def load_tdmpc2(
    path: str | PathLike[str], *, task: int | None = None, action_size: int | None = None, device: str | None = None
) -> WorldModel:
    """Load a TD-MPC2 checkpoint for state observations, in the original or the current layout.

    Only tensors and plain containers are read, so a file cannot run code. TD-MPC2 has no value head: `value` is
    the mean of all Q heads at the policy's mean action.

    Args:
        path: The checkpoint file.
        task: The task's index, which a multi-task checkpoint needs and a single-task one ignores.
        action_size: The task's number of actions, which a multi-task checkpoint in the original layout lacks.
        device: Where the model runs; CUDA if there is one, by default.
    """
    try:
        module = _TDMPC2(_read_weights(Path(path)), task, action_size)
    except ValueError as error:
        raise ValueError(f"{path} cannot be loaded as a TD-MPC2 checkpoint: {error}") from None
    return from_torch(module.eval().to(pick_device(device)))


def _read_weights(path: Path) -> dict[str, Tensor]:
    """The file's tensors under the names of the current layout."""
    with path.open("rb") as file:
        try:
            content = torch.load(file, map_location="cpu", weights_only=True)
        except Exception:
            # Torch raises many kinds of error on a foreign file, and advises switching the restriction off.
            raise ValueError("it is damaged, is no torch file, or holds objects other than tensors") from None
    state = content.get("model", content) if isinstance(content, Mapping) else None
    if not isinstance(state, Mapping):
        raise ValueError("it holds no state dictionary")
    weights = {_current_name(str(key)): value for key, value in state.items() if isinstance(value, Tensor)}
    if any(key.startswith("_encoder.rgb.") for key in weights):
        raise ValueError("it encodes pixels, and only state observations are supported")
    if any(key.startswith("_dynamics.") for key in weights) and not any(
        ".ln." in key for key in weights if "Qs" not in key
    ):
        raise ValueError(
            "it has the third layout, with no '.ln.' keys, which TD-MPC2's own loader rejects too. "
            "Use another seed's checkpoint for this task"
        )
    return weights


def _current_name(key: str) -> str:
    """The original layout numbers the Q networks' tensors in one run, four to a layer."""
    numbered = re.fullmatch(r"_Qs\.params\.(\d+)", key)
    if numbered is None:
        return key
    layer, kind = divmod(int(numbered[1]), len(_LAYER_KEYS))
    return f"_Qs.params.{layer}.{_LAYER_KEYS[kind]}"


def _tensor(weights: Mapping[str, Tensor], key: str) -> nn.Parameter:
    if key not in weights:
        raise ValueError(f"it has no tensor {key!r}")
    return nn.Parameter(weights[key].float(), requires_grad=False)


def _task_embedding(weights: Mapping[str, Tensor], task: int | None) -> Tensor:
    table = weights.get("_task_emb.weight")
    if table is None:
        return torch.empty(0)
    if task is None or as_count(task, "task", minimum=0) >= len(table):
        raise ValueError(f"it has {len(table)} tasks, so task must be from 0 to {len(table) - 1}, found {task}")
    # The stored rows can be longer than 1; TD-MPC2 shortens them on lookup.
    return table[task].float() / table[task].float().norm().clamp(min=1)


def _action_size(weights: Mapping[str, Tensor], task: int | None, given: int | None, width: int) -> int:
    if "_task_emb.weight" not in weights:
        known = width
    elif "_action_masks" in weights:
        known = int(weights["_action_masks"][task].sum())
    elif given is None:
        raise ValueError("it has several tasks and no action masks, so pass the task's action_size")
    else:
        known = min(as_count(given, "action_size"), width)
    if given not in (None, known):
        raise ValueError(f"its task has {known} actions, not {given}")
    return known


def _decoded(logits: Tensor) -> Tensor:
    """The mean of a two-hot distribution, taken in symlog space and then mapped back."""
    bins = torch.linspace(-_LARGEST_SYMLOG, _LARGEST_SYMLOG, logits.shape[-1], device=logits.device)
    return symexp(logits.softmax(dim=-1) @ bins)
