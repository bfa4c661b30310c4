"""One gradient step, for one model or for several of the same shape stacked into one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from closure_train.schedule import Schedule

Loss = Callable[[Any, dict[str, Tensor]], Mapping[str, Tensor]]


class Learner:
    """Holds the parameters and their optimiser. Stacked parameters have the models along their first axis."""

    def __init__(self, models: Sequence[nn.Module], loss: Loss, schedule: Schedule, device: torch.device) -> None:
        self._count, self._clip, self._device = len(models), schedule.clip, device
        self._objective = _Objective(models[0], loss)
        self._parameters: dict[str, Tensor] = {name: p for name, p in models[0].named_parameters() if p.requires_grad}
        self._stacked: dict[str, Tensor] = {}
        if self._count > 1:
            parameters, buffers = torch.func.stack_module_state(list(models))
            for index, model in enumerate(models):
                # Views into the stack keep every model up to date with no copying.
                for name, parameter in model.named_parameters():
                    parameter.data = parameters[name].data[index]
            self._parameters = {name: parameters[name] for name in self._parameters}
            self._stacked = {f"model.{name}": value for name, value in (parameters | buffers).items()}
        self.optimiser = _optimiser(self._parameters, schedule)
        self._peaks = [group["lr"] for group in self.optimiser.param_groups]

    def gradients(self, batches: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Backpropagate one batch a model, and return each model's loss terms and gradient norm."""
        for parameter in self._parameters.values():
            parameter.grad = None
        if self._count == 1:
            terms = self._objective({name: self._tensor(value) for name, value in batches[0].items()})
        else:
            batch = {name: torch.stack([self._tensor(one[name]) for one in batches]) for name in batches[0]}
            terms = torch.vmap(self._call_member)(self._stacked, batch)
        terms["loss"].sum().backward()
        norms = [torch.linalg.vector_norm(gradient.reshape(self._count, -1), dim=1) for gradient in self._gradients()]
        norm = torch.linalg.vector_norm(torch.stack(norms), dim=0)
        return {name: term.detach() for name, term in terms.items()} | {"gradient_norm": norm}

    def update(self, rate_factor: float, gradient_norm: Tensor) -> None:
        if self._clip is not None and gradient_norm.max() > self._clip:
            shrink = (self._clip / gradient_norm).clamp(max=1.0)
            for gradient in self._gradients():
                gradient.mul_(shrink.reshape(-1, *[1] * (gradient.ndim - 1)) if self._count > 1 else shrink[0])
        for group, peak in zip(self.optimiser.param_groups, self._peaks, strict=True):
            group["lr"] = peak * rate_factor
        self.optimiser.step()

    def _gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self._parameters.values() if parameter.grad is not None]

    def _call_member(self, state: dict[str, Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return torch.func.functional_call(self._objective, state, (batch,), tie_weights=False)

    def _tensor(self, value: Any) -> Tensor:
        tensor = torch.as_tensor(value)
        return tensor.to(self._device, torch.get_default_dtype() if tensor.dtype == torch.float64 else None)


class _Objective(nn.Module):
    """The loss as a module's `forward`, which is what `functional_call` can run on other parameters."""

    def __init__(self, model: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.model, self._loss = model, loss

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return dict(self._loss(self.model, batch))


def _optimiser(parameters: Mapping[str, Tensor], schedule: Schedule) -> torch.optim.Optimizer:
    for prefix in schedule.rates:
        if not any(name.startswith(prefix) for name in parameters):
            raise ValueError(f"rates names the prefix {prefix!r}, which no parameter has: {', '.join(parameters)}")
    by_rate: dict[float, list[Tensor]] = {}
    for name, parameter in parameters.items():
        rates = (rate for prefix, rate in schedule.rates.items() if name.startswith(prefix))
        by_rate.setdefault(next(rates, schedule.learning_rate), []).append(parameter)
    groups = [{"params": members, "lr": rate} for rate, members in by_rate.items()]
    if schedule.optimiser == "adam":
        betas = (schedule.momentum, 0.999)
        return torch.optim.AdamW(groups, betas=betas, weight_decay=schedule.weight_decay, fused=True)
    kind = torch.optim.SGD if schedule.optimiser == "sgd" else torch.optim.RMSprop
    return kind(groups, momentum=schedule.momentum, weight_decay=schedule.weight_decay)
