"""Give a torch module the numpy interface of a `WorldModel`."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import cast

import torch
from torch import Tensor, nn

from closure_theory.control.model import Batch, WorldModel
from closure_theory.numerics.checks import check_choice

_METHODS = ("encode", "step", "reward", "value", "correct", "policy")


def from_torch(module: nn.Module, **methods: Callable[..., Tensor]) -> WorldModel:
    """A `WorldModel` whose calls run in eval mode and without gradients, on the module's device and in its dtype.

    Args:
        module: The trained model. Its methods named encode, step, reward, value, correct or policy are used.
        methods: Functions of tensors under those names, for methods that the module lacks or names otherwise.
    """
    if not isinstance(module, nn.Module):
        raise TypeError(f"module must be a torch.nn.Module, found {type(module).__name__}")
    for name in methods:
        check_choice(name, "a method's name", _METHODS)
    functions = {name: getattr(module, name) for name in _METHODS if callable(getattr(module, name, None))} | methods
    parts = list(module.modules())
    weight = next((parameter for parameter in module.parameters() if parameter.is_floating_point()), torch.empty(0))
    wrapped = {name: functools.partial(_call, parts, weight, function) for name, function in functions.items()}
    return cast(WorldModel, SimpleNamespace(**wrapped))


def _call(parts: list[nn.Module], weight: Tensor, function: Callable[..., Tensor], *arrays: Batch) -> Tensor:
    # A planner makes thousands of small calls, so the modes are switched without `eval` and `no_grad`'s overhead.
    training, gradients = [vars(part) for part in parts if part.training], torch.is_grad_enabled()
    for attributes in training:
        attributes["training"] = False
    torch.set_grad_enabled(False)
    try:
        return function(*[torch.as_tensor(array, dtype=weight.dtype, device=weight.device) for array in arrays])
    finally:
        torch.set_grad_enabled(gradients)
        for attributes in training:
            attributes["training"] = True
