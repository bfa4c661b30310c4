"""The training loop, for any torch module."""

import math
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from tqdm.auto import tqdm

from closure_theory.numerics.checks import as_count
from closure_theory.results import to_plain
from closure_train.checkpoint import Checkpoint
from closure_train.learner import Learner, Loss
from closure_train.schedule import Schedule

Draw = Callable[[int, np.random.Generator], Mapping[str, Any]]
Evaluate = Callable[[Any], Mapping[str, Any]]

_LOG_POINTS = 20
_GENERATOR_LOCK = threading.RLock()


class Diverged(FloatingPointError):
    """The loss or its gradient stopped being finite."""


@dataclass
class History:
    """`losses` holds each term's mean over successive stretches of training, `evaluations` the callback's returns.

    Both are lists of dictionaries, in which "step" is the number of updates made so far.
    """

    losses: list[dict[str, float]] = field(default_factory=list)
    evaluations: list[dict[str, Any]] = field(default_factory=list)


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's generators inside the block, as for building a model, and restore them afterwards.

    The generators are global, so threads take turns.
    """
    cuda = [device] if device is not None and device.type == "cuda" else []
    with _GENERATOR_LOCK, torch.random.fork_rng(devices=cuda):
        torch.default_generator.manual_seed(seed)
        if cuda:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


def pick_device(device: str | torch.device | None) -> torch.device:
    """The given device, or CUDA where there is one and else the CPU."""
    chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if chosen.type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"device is {device!r}, but this torch sees no CUDA device; pass device='cpu'")
    return chosen


def optimise(
    model: nn.Module,
    draw: Draw,
    loss: Loss,
    schedule: Schedule,
    *,
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: bool = False,
    evaluate: Evaluate | None = None,
    evaluate_at: Collection[int] = (),
    checkpoint: str | PathLike[str] | None = None,
    checkpoint_every: int = 500,
    settings: Mapping[str, Any] | None = None,
) -> History:
    """Train `model` in place. A loss or gradient that is not finite raises `Diverged` before it is applied.

    Args:
        model: Any module.
        draw: `draw(step, rng)` returns a batch, a dictionary of arrays or tensors. `rng` depends on the seed and
            the step alone, so a resumed run sees the batches that an unbroken one would.
        loss: `loss(model, batch)` returns scalar tensors by name. "loss" is minimised, and all are logged.
        schedule: The optimiser and its learning rate.
        seed: Seeds the batches and torch's own sampling. Build the model inside `seeded` to seed its weights.
        device: Where to train; CUDA if there is one, by default.
        progress: Whether to show a progress bar.
        evaluate: `evaluate(model)` returns measurements by name. It runs in eval mode, without gradients.
        evaluate_at: The numbers of updates after which to evaluate; 0 is the untrained model.
        checkpoint: A file to save to, and to resume from if it exists.
        checkpoint_every: Updates between saves; the last update is always saved.
        settings: What else defines the run. It is saved, and a checkpoint with other settings is refused.
    """
    run = _Run([model], [draw], loss, schedule, [seed], pick_device(device), [evaluate], evaluate_at)
    if checkpoint is None:
        return run.train(progress)[0]
    every = as_count(checkpoint_every, "checkpoint_every")
    # More steps extend a run, so their number is no part of its identity.
    identity = to_plain({**(settings or {}), "seed": seed, "schedule": {**vars(schedule), "steps": None}})
    if Path(checkpoint).exists():
        run.resume(Checkpoint.load(checkpoint), identity, checkpoint)

    def save() -> None:
        if run.step % every == 0 or run.step == schedule.steps:
            notes = {"settings": identity, "step": run.step, "history": to_plain(run.histories[0])}
            Checkpoint(model.state_dict(), run.learner.optimiser.state_dict()["state"], notes).save(checkpoint)

    return run.train(progress, save)[0]


def optimise_together(
    models: Sequence[nn.Module],
    draws: Sequence[Draw],
    loss: Loss,
    schedule: Schedule,
    *,
    seeds: Sequence[int],
    device: str | torch.device | None = None,
    evaluates: Sequence[Evaluate | None] | None = None,
    evaluate_at: Collection[int] = (),
) -> list[History]:
    """`optimise` for several models of one shape at once, which spreads torch's cost per operation over them.

    The models stay independent: each has its own batches, gradient clipping and optimiser state. `loss` runs
    under `torch.vmap`, so it must take its random numbers from the batch.
    """
    callbacks = evaluates or [None] * len(models)
    return _Run(models, draws, loss, schedule, seeds, pick_device(device), callbacks, evaluate_at).train(False)


class _Run:
    def __init__(
        self,
        models: Sequence[nn.Module],
        draws: Sequence[Draw],
        loss: Loss,
        schedule: Schedule,
        seeds: Sequence[int],
        device: torch.device,
        evaluates: Sequence[Evaluate | None],
        evaluate_at: Collection[int],
    ) -> None:
        self.models = [model.to(device).train() for model in models]
        self.learner = Learner(self.models, loss, schedule, device)
        self.draws, self.schedule, self.device = draws, schedule, device
        self.seeds = [as_count(seed, "seed", minimum=0) for seed in seeds]
        self.evaluates, self.evaluate_at = evaluates, set(evaluate_at)
        self.histories = [History() for _ in models]
        self.step = 0

    def resume(self, saved: Checkpoint, identity: Mapping[str, Any], path: object) -> None:
        before = saved.notes["settings"]
        for name in sorted({*identity, *before}):
            if before.get(name) != identity.get(name):
                raise ValueError(
                    f"{path} belongs to another run: its {name} is {before.get(name)}, not {identity.get(name)}. "
                    "Name a new checkpoint file, or delete this one"
                )
        if saved.notes["step"] > self.schedule.steps:
            raise ValueError(f"{path} is at step {saved.notes['step']}, past the {self.schedule.steps} steps asked for")
        self.models[0].load_state_dict(saved.weights)
        optimiser = self.learner.optimiser
        optimiser.load_state_dict({**optimiser.state_dict(), "state": saved.optimiser})
        self.step, self.histories = saved.notes["step"], [History(**saved.notes["history"])]

    def train(self, progress: bool, after_step: Callable[[], None] = lambda: None) -> list[History]:
        steps = self.schedule.steps
        stretch: list[dict[str, list[float]]] = []
        with (
            _denormals_flushed(),
            tqdm(total=steps, initial=self.step, disable=not progress, unit="step") as bar,
        ):
            if self.step == 0:
                self._evaluate()
            while self.step < steps:
                stretch.append(self._update())
                self.step += 1
                if self.step % math.ceil(steps / _LOG_POINTS) == 0 or self.step == steps:
                    self._log(stretch)
                    stretch = []
                    bar.set_postfix(loss=self.histories[0].losses[-1]["loss"], refresh=False)
                self._evaluate()
                after_step()
                bar.update()
        for model in self.models:
            model.eval()
        return self.histories

    def _update(self) -> dict[str, list[float]]:
        generators = [np.random.default_rng([seed, self.step, 1]) for seed in self.seeds]
        with self._seeded():
            batches = [draw(self.step, rng) for draw, rng in zip(self.draws, generators, strict=True)]
            terms = self.learner.gradients(batches)
        values = {name: term.reshape(-1).tolist() for name, term in terms.items()}
        broken = [name for name, term in values.items() if not math.isfinite(sum(term))]
        if broken:
            raise Diverged(
                f"training diverged at step {self.step + 1}; not finite: {', '.join(broken)}. Lower the learning "
                f"rate (now {self.schedule.learning_rate:g}) or the loss weights, or rescale the data"
            )
        self.learner.update(self.schedule.factor(self.step), terms["gradient_norm"])
        return values

    def _seeded(self) -> AbstractContextManager[None]:
        # Stacked models cannot draw from torch's generator, so they need not wait for it.
        return seeded(hash((self.seeds[0], self.step)), self.device) if len(self.models) == 1 else nullcontext()

    def _log(self, stretch: list[dict[str, list[float]]]) -> None:
        means = {name: np.mean([values[name] for values in stretch], axis=0) for name in stretch[0]}
        for index, history in enumerate(self.histories):
            history.losses.append({"step": self.step} | {name: float(mean[index]) for name, mean in means.items()})

    def _evaluate(self) -> None:
        if self.step not in self.evaluate_at:
            return
        for model, evaluate, history in zip(self.models, self.evaluates, self.histories, strict=True):
            if evaluate is not None:
                with torch.no_grad(), self._seeded():
                    history.evaluations.append({"step": self.step, **evaluate(model.eval())})
                model.train()


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Saturated softmaxes fill gradients with denormal numbers, on which a CPU is many times slower."""
    already = float(torch.tensor(1e-40) * 2) == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(already)
