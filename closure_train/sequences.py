"""Train a next-token model on a process, and follow its belief geometry as it learns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from closure_theory.audit import effective_dimension, recover_beliefs, vary_one
from closure_theory.numerics.checks import Array, as_count, require_memory, to_numpy
from closure_theory.processes import Process, five_factors, with_noise
from closure_theory.processes.base import checked_tokens, entropy
from closure_train.loop import History, optimise, seeded
from closure_train.models.sequence import Recurrent, SequenceModel, Transformer
from closure_train.sequence_config import SequenceConfig

_POSITIONS_AT_ONCE = 2048
_SHARES_KEPT = 24
_BELIEFS_KEPT = 400


@dataclass(frozen=True, eq=False, repr=False)
class SequenceFit:
    """A trained model. Each of `history.evaluations` holds, on fixed sequences that training never drew:

    - `gap`: the expected loss above the optimum, in nats a token, from exact distributions;
    - `dimension` and `variance_shares`: the effective dimension of the activations, and their leading components;
    - `r2` and `last_token_r2`: each factor's held-out belief recovery, and its baseline.
    """

    model: SequenceModel
    config: SequenceConfig
    history: History

    def activations(self, tokens: Any) -> Array:
        """The activations after each of (batch, length) `tokens`, as the analyses take them."""
        return _activations(self.model, tokens)[:, 1:].cpu().numpy()

    def __repr__(self) -> str:
        last = self.history.evaluations[-1]
        return (
            f"{self.config.architecture} of width {self.config.width} after {last['step']:,} updates on "
            f"{self.config.labels} labels: gap {last['gap']:.4f} nats, effective dimension {last['dimension']}, "
            f"held-out R² {', '.join(f'{r2:.2f}' for r2 in last['r2'])}"
        )


def fit_sequence_model(
    process: Process,
    config: SequenceConfig | None = None,
    *,
    seed: int = 0,
    evaluate_at: Collection[int] = (),
    evaluation_batch: int = 1000,
    device: str | torch.device | None = None,
    progress: bool = False,
    checkpoint: str | PathLike[str] | None = None,
) -> SequenceFit:
    """Train a model to predict the next token of `process`, on fresh sequences at every update.

    Args:
        process: Any process from `closure_theory.processes`.
        config: The model and its training; by default `SequenceConfig()`.
        seed: Seeds the weights, the batches and the evaluation sequences.
        evaluate_at: The numbers of updates after which to measure the model, besides the last.
        evaluation_batch: How many sequences each measurement uses.
        device: Where to train; CUDA if there is one, by default.
        progress: Whether to show a progress bar.
        checkpoint: A file to save to, and to resume from if it exists.
    """
    config = config or SequenceConfig()
    rows = (config.batch + as_count(evaluation_batch, "evaluation_batch", minimum=10)) * config.length
    require_memory(16 * process.n_tokens * (rows + 2 * config.width), f"a model with {process.n_tokens:,} tokens")
    model = _untrained(process, config, seed)
    held_out = _batch(process, evaluation_batch, config.length, np.random.default_rng([seed, 2]), soft=True)
    history = optimise(
        model,
        lambda step, rng: _batch(process, config.batch, config.length, rng, soft=config.labels == "soft"),
        partial(_loss, bfloat16=config.bfloat16),
        config.schedule,
        seed=seed,
        device=device,
        progress=progress,
        evaluate=partial(_measure, process=process, **held_out),
        evaluate_at={*evaluate_at, config.schedule.steps},
        checkpoint=checkpoint,
        settings={**vars(config), "schedule": None, "process": _fingerprint(process)},
    )
    return SequenceFit(model, config, history)


def five_factor_run(config: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """The task of a `Cell` that trains on the paper's five factors.

    `config` holds "training", a `SequenceConfig`, and may hold "chained", "noise" (a kind) with "epsilon",
    "evaluate_at", and "geometry", which also keeps vary-one subspaces and a few beliefs.
    """
    clean = five_factors(chained=config.get("chained", False))
    process = with_noise(clean, config["epsilon"], kind=config["noise"]) if "noise" in config else clean
    training = SequenceConfig(**config["training"])
    fit = fit_sequence_model(process, training, seed=seed, evaluate_at=config.get("evaluate_at", ()))
    evaluations = fit.history.evaluations
    record: dict[str, Any] = {name: [one[name] for one in evaluations] for name in ("step", "gap", "dimension", "r2")}
    record |= {name: evaluations[-1][name] for name in ("last_token_r2", "variance_shares")}
    if config.get("geometry"):
        untrained = SequenceFit(_untrained(process, training, seed), training, History())
        for name, one in {"subspaces": fit, "untrained_subspaces": untrained}.items():
            found = vary_one(one.activations, clean, training.length - 1, rng=seed)
            record[name] = {"dimensions": found.dimensions, "union": found.union, "overlaps": found.overlaps.round(4)}
        tokens = process.sample_tokens(_BELIEFS_KEPT, training.length - 1, rng=np.random.default_rng([seed, 3]))
        recovery = recover_beliefs(fit.activations(tokens), process, tokens)
        last = {name: np.hstack([s[:, -1] for s in getattr(recovery, name)]) for name in ("true", "recovered")}
        record["beliefs"] = {name: clean.space.coordinates(states).round(3) for name, states in last.items()}
    return record


def _untrained(process: Process, config: SequenceConfig, seed: int) -> SequenceModel:
    with seeded(seed):
        return (Transformer if config.architecture == "transformer" else Recurrent)(process.n_tokens, config)


def _fingerprint(process: Process) -> str:
    """Tells a checkpoint's process from another of the same name and size."""
    return f"{process!r}, scoring {process.log_probability(process.sample_tokens(8, 32)).sum():.6g}"


def _batch(process: Process, batch: int, length: int, rng: np.random.Generator, *, soft: bool) -> dict[str, Any]:
    """The tokens to read, and after the start and each of them, the next token or its distribution."""
    if not soft:
        tokens = process.sample_tokens(batch, length, rng=rng)
        return {"tokens": tokens[:, :-1], "targets": tokens}
    sample = process.sample(batch, length, rng=rng)
    targets = process.next_token_distribution(process.preceding_states(sample.states))
    return {"tokens": sample.tokens[:, :-1], "targets": targets}


def _loss(model: SequenceModel, batch: dict[str, Tensor], *, bfloat16: bool) -> dict[str, Tensor]:
    with torch.autocast(batch["tokens"].device.type, torch.bfloat16, enabled=bfloat16):
        logits = model(batch["tokens"])
    return {"loss": F.cross_entropy(logits.float().flatten(0, 1), batch["targets"].flatten(0, 1))}


@torch.no_grad()
def _activations(model: SequenceModel, tokens: Any) -> Tensor:
    array = to_numpy(tokens, "tokens")
    if array.ndim != 2:
        raise ValueError(f"tokens must have shape (batch, length), found shape {array.shape}")
    tensor = torch.as_tensor(checked_tokens(array, model.n_tokens), device=model.embed.weight.device)
    return torch.cat([model.activations(part) for part in tensor.split(1 + _POSITIONS_AT_ONCE // (1 + array.shape[1]))])


def _measure(model: SequenceModel, *, process: Process, tokens: Any, targets: Array) -> dict[str, Any]:
    activations = _activations(model, tokens)
    logs = model.head(activations).log_softmax(-1).cpu().numpy()
    after_tokens = activations[:, 1:].cpu().numpy()
    spread, recovery = effective_dimension(after_tokens), recover_beliefs(after_tokens, process, tokens)
    return {
        "gap": float((-(targets * logs).sum(axis=-1) - entropy(targets)).mean()),
        "dimension": spread.dimension,
        "variance_shares": spread.shares[:_SHARES_KEPT],
        "r2": recovery.r2,
        "last_token_r2": recovery.last_token_r2,
    }
