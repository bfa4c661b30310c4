"""The result of `suggest_targets`, and its file."""

import dataclasses
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from closure_theory.ceiling.target_map import TargetMap
from closure_theory.data.arrays import read_arrays
from closure_theory.numerics.checks import Array
from closure_theory.results import Result, Summary, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT_VERSION = 1
_VERSION_KEY = "targets_format"


@dataclass(frozen=True, eq=False, repr=False)
class SuggestedTargets(Result):
    """Targets for an auxiliary head, best first. Each has mean 0 and variance 1.

    Attributes:
        closure_rank: The number of directions of the closure that are statistically real.
        metric: How shares of the predictable future are counted: "variance" or "whitened".
        held_share: The share of the predictable future that the given latent already holds; 0 without one.
        gains: The further share that each target brings, once a latent predicts it as well as the past can.
        best_r2: Each target's R² from the observed past: the most that a head can reach.
        latent_r2: The part of `best_r2` that the given latent reaches, on held-out steps.
        targets: One (steps, count) array an episode. Row t is for the latent of step t.
        valid: One (steps,) mask an episode. Where it is False the future is incomplete, and the targets are 0.
    """

    closure_rank: int
    metric: str
    held_share: float
    gains: Array
    best_r2: Array
    latent_r2: Array
    notes: tuple[str, ...]
    targets: list[Array] = field(repr=False)
    valid: list[NDArray[np.bool_]] = field(repr=False)
    _map: TargetMap

    _derived: ClassVar[tuple[str, ...]] = ("count", "horizon", "weights")

    @property
    def count(self) -> int:
        return len(self.gains)

    @property
    def horizon(self) -> int:
        return len(self.weights)

    @property
    def weights(self) -> Array:
        """(horizon, query columns, count): entry h weighs the query of step t + 1 + h."""
        return self._map.weights

    def transform(
        self, observations: Any, query: Any = None, actions: Any = None
    ) -> tuple[list[Array], list[NDArray[np.bool_]]]:
        """`targets` and `valid` for other episodes, given as to `suggest_targets`. The query alone will do."""
        return self._map.apply(observations, query, actions)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .npz file with the weights and the per-step arrays, all episodes end to end."""
        if Path(path).suffix.lower() != ".npz":
            raise ValueError(f"targets are saved as a .npz file, and {path} does not end in .npz")
        values = {name: value for name, value in (vars(self) | vars(self._map)).items() if name != "_map"}
        values |= {"targets": np.concatenate(self.targets), "valid": np.concatenate(self.valid)}
        values |= {"episode_lengths": [len(rows) for rows in self.valid], _VERSION_KEY: FORMAT_VERSION}
        with Path(path).open("wb") as file:
            np.savez(file, **values)

    def summary(self) -> Summary:
        table = {
            "target": [f"targets[{column}]" for column in range(self.count)],
            "gain": self.gains,
            "total share": self.held_share + np.cumsum(self.gains),
            "best R²": self.best_r2,
        }
        total = f"{self.held_share + self.gains.sum():.1%} of the predictable future"
        verdict = f"Train on {counted(self.count, 'target')}, for {total}."
        if self.held_share:
            table["R² from the latent"] = self.latent_r2
            verdict = f"The latent holds {self.held_share:.1%}. {verdict}"
        if not self.count:
            verdict = f"The latent already holds {total}." if self.closure_rank else "The past predicts nothing."
        title = f"Targets for a closure of rank {self.closure_rank} at horizon {self.horizon} ({self.metric} metric)"
        return Summary(title, table, verdict, self.notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw what the latent holds, and what each target adds to it."""
        from closure_theory.plots.ceiling import plot_targets

        return plot_targets(self, ax)


def load_targets(path: str | os.PathLike[str]) -> SuggestedTargets:
    """Read the file that `SuggestedTargets.save` or `closure suggest --out` wrote."""
    arrays = read_arrays(path)
    if _VERSION_KEY not in arrays:
        raise ValueError(f"{path} does not hold saved targets: it has no entry {_VERSION_KEY!r}")
    if (version := int(arrays[_VERSION_KEY])) > FORMAT_VERSION:
        raise ValueError(f"{path} has format {version}, and this version reads up to {FORMAT_VERSION}; upgrade")

    def entry(name: str) -> Any:
        if name not in arrays:
            raise ValueError(f"{path} is incomplete: it has no entry {name!r}")
        array = arrays[name]
        if name.endswith(("names", "notes")):
            return tuple(array.tolist())
        return array if array.ndim else array.item()

    def entries(kind: type) -> dict[str, Any]:
        return {part.name: entry(part.name) for part in dataclasses.fields(kind) if part.name != "_map"}

    values, starts = entries(SuggestedTargets), np.cumsum(entry("episode_lengths"))[:-1]
    values |= {name: np.split(values[name], starts) for name in ("targets", "valid")}
    return SuggestedTargets(**values, _map=TargetMap(**entries(TargetMap)))
