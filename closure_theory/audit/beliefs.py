"""Whether each factor's predictive state can be read linearly from a model's activations."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from closure_theory.audit.dimension import as_activations
from closure_theory.numerics.checks import Array, Seed, require_memory, to_numpy
from closure_theory.numerics.ridge import ridge_probe, variances
from closure_theory.processes import FactoredProcess, Process
from closure_theory.results import Result, Summary, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FOLDS = 5


@dataclass(frozen=True, eq=False, repr=False)
class BeliefRecovery(Result):
    """For each factor: the held-out `r2` and `rmse` of its state, and the R² that the last token alone gives.

    R² pools a factor's coordinates, and is NaN for a state that never changes. `true[n]` and `recovered[n]` hold
    factor n's states, of shape (batch, length, dₙ); each recovered one comes from a probe fitted on other sequences.
    """

    r2: Array
    rmse: Array
    last_token_r2: Array
    true: list[Array] = field(repr=False)
    recovered: list[Array] = field(repr=False)

    def summary(self) -> Summary:
        table = {
            "factor": range(len(self.r2)),
            "held-out R²": self.r2,
            "last token alone": self.last_token_r2,
            "RMSE": self.rmse,
        }
        beaten = int((self.r2 > self.last_token_r2).sum())
        verdict = f"The activations beat the last token on {beaten} of {counted(len(self.r2), 'factor')}."
        return Summary("Belief recovery", table, verdict)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each factor's true states above the recovered ones, coloured by the true state."""
        from closure_theory.plots.beliefs import plot_belief_geometry

        return plot_belief_geometry(self.true, self.recovered, self.r2, ax)


def recover_beliefs(activations: Any, process: Process, tokens: Any, *, rng: Seed = 0) -> BeliefRecovery:
    """Regress the exact predictive states on activations, scoring each sequence by a probe that never saw it.

    Args:
        activations: shape (batch, length, width) from any model, where `activations[b, t]` has seen `tokens[b, t]`.
            Leave out the position of a start token.
        process: the source of the tokens. Under channel noise the targets are the exact state's partial traces.
        tokens: shape (batch, length).
        rng: seeds the division of the sequences into folds.
    """
    if not isinstance(process, Process):
        raise TypeError(f"process must come from closure_theory.processes, found {type(process).__name__}")
    array, tokens = as_activations(activations, "batch", "length"), to_numpy(tokens, "tokens")
    batch, length, width = array.shape
    if tokens.shape[:2] != (batch, length):
        hint = "; drop the start token's position with activations[:, 1:]" * (tokens.shape[:2] == (batch, length - 1))
        raise ValueError(
            f"activations has shape {array.shape} and tokens {tokens.shape}: one row a token is needed{hint}"
        )
    if batch < _FOLDS:
        raise ValueError(f"holding out whole sequences needs at least {_FOLDS} of them, found {batch}")
    true = process.factor_states(process.filter(tokens))
    targets = np.concatenate(true, axis=-1).reshape(batch * length, -1)
    starts = np.cumsum([0, *(states.shape[-1] for states in true[:-1])])
    folds = np.repeat(np.random.default_rng(rng).permutation(batch) % _FOLDS, length)
    spread = np.add.reduceat(np.nan_to_num(variances(targets)), starts)
    spread[spread == 0] = np.nan

    def errors(predictions: Array) -> Array:
        return np.add.reduceat(((predictions - targets) ** 2).mean(axis=0), starts)

    recovered = ridge_probe(array.reshape(-1, width), targets, folds).predictions
    baseline = ridge_probe(_last_token_features(process, tokens), targets, folds).predictions
    return BeliefRecovery(
        r2=1 - errors(recovered) / spread,
        rmse=np.sqrt(errors(recovered) / [states.shape[-1] for states in true]),
        last_token_r2=1 - errors(baseline) / spread,
        true=true,
        recovered=np.split(recovered.reshape(batch, length, -1), starts[1:], axis=-1),
    )


def _last_token_features(process: Process, tokens: Any) -> Array:
    """One-hot codes of the last token. For factors, of the operator that each applied, which needs far fewer rows."""
    factored = getattr(process, "clean", process)
    codes = tokens[..., None]
    if isinstance(factored, FactoredProcess):
        subtokens = factored.decode(tokens)
        is_chained = [len(variants) > 1 for variants in factored.variants]
        codes = subtokens + np.roll(subtokens, 1, axis=-1) * is_chained * factored.token_counts
    columns = [(column, np.unique(column)) for column in codes.reshape(-1, codes.shape[-1]).T]
    require_memory(2 * sum(column.size * seen.size for column, seen in columns), "the last-token baseline")
    return np.hstack([column[:, None] == seen for column, seen in columns])
