"""Checkpoints as safetensors files: tensors and a JSON header, never a pickle."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from closure_train.storage import FORMAT_VERSION, check_format, replacing

_HEADER = "closure_train"


@dataclass(frozen=True)
class Checkpoint:
    """A model's `state_dict`, the optimiser's state by parameter index, and notes that JSON can hold."""

    weights: Mapping[str, torch.Tensor]
    optimiser: Mapping[int, Mapping[str, torch.Tensor]]
    notes: Mapping[str, Any]

    def save(self, path: str | PathLike[str]) -> None:
        tensors = {f"weights/{name}": value for name, value in self.weights.items()}
        for index, state in self.optimiser.items():
            tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
        # Copies, because safetensors refuses tensors that share memory, as tied weights do.
        copies = {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
        with replacing(Path(path)) as scratch:
            save_file(copies, scratch, {_HEADER: json.dumps({**self.notes, "format_version": FORMAT_VERSION})})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Checkpoint":
        if Path(path).is_dir():
            raise IsADirectoryError(f"{path} is a folder, and a checkpoint is one file, such as model.safetensors")
        weights: dict[str, torch.Tensor] = {}
        optimiser: dict[int, dict[str, torch.Tensor]] = {}
        try:
            with safe_open(path, "pt") as file:
                notes = json.loads((file.metadata() or {}).get(_HEADER, "{}"))
                check_format(notes, Path(path), "checkpoint")
                for key in file.keys():  # noqa: SIM118
                    part, _, name = key.partition("/")
                    if part == "weights":
                        weights[name] = file.get_tensor(key)
                    else:
                        index, _, name = name.partition("/")
                        optimiser.setdefault(int(index), {})[name] = file.get_tensor(key)
        except SafetensorError as error:
            raise ValueError(f"{path} is not a safetensors checkpoint, and pickles are never loaded: {error}") from None
        return cls(weights, optimiser, notes)
