"""The closures of discrete environments under uniform exploration, by query family."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.control.features import principal_components, random_cosines
from closure_theory.control.grid_features import as_grids, changes, contents, explore, positions
from closure_theory.control.separation import Separation, separation_test
from closure_theory.data.episodes import Episodes, as_episodes, listed
from closure_theory.estimate.api import estimate_closure
from closure_theory.estimate.result import ClosureEstimate
from closure_theory.estimate.sources import read_item
from closure_theory.numerics.checks import Array, Seed, as_count, as_finite, as_number, check_choice
from closure_theory.numerics.rank import RANK_TOLERANCE
from closure_theory.results import Result, Summary, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Family = Callable[[NDArray[Any]], Any]

ESTIMATORS = ("linear", "lifted")
AXES = ("floor", "effective_rank", "excess")

_STATE_COMPONENTS, _QUERY_COMPONENTS, _CURVED_COMPONENTS = 128, 32, 16
_PRODUCTS, _PRODUCT_NOISE = 288, 0.02
_COSINES = 64
_MOST_ACTIONS = 1100
_RANK_SHARE, _LEAST_EXPLAINED = 0.95, 0.01
_LABELS = {"scales": True, "saturates": False, "true": True, "false": False, "1": True, "0": False}


@dataclass(frozen=True, eq=False)
class Measures:
    """One estimator's held-out measures, each (environments, families), and NaN where a query is constant.

    Attributes:
        floor: The relative error left in the query's future by the observed past, with the actions unknown.
        effective_rank: The fewest directions that give 95% of that prediction; 0 if it explains under 1%.
        excess: The share of the future that the past explains given the actions, less the shuffled control's.
        shuffled_floor, iid_floor: The floor given the actions on shuffled steps and on Gaussian noise; 1 is right.
    """

    floor: Array
    effective_rank: Array
    excess: Array
    shuffled_floor: Array
    iid_floor: Array


@dataclass(frozen=True, eq=False, repr=False)
class GridClosures(Result):
    """The `linear` and the `lifted` estimator's `Measures` of each cell: an environment and a query family."""

    environments: tuple[str, ...]
    families: tuple[str, ...]
    linear: Measures
    lifted: Measures
    horizon: int
    threshold: float

    _derived = ("reached",)

    @property
    def reached(self) -> dict[str, int]:
        """For each estimator, how many cells have an excess of at least `threshold`."""
        return {name: int((getattr(self, name).excess >= self.threshold).sum()) for name in ESTIMATORS}

    def separation(
        self, labels: Mapping[Any, Any], *, estimator: str = "linear", rng: Seed = 0
    ) -> dict[str, Separation]:
        """Test whether the floor, the effective rank or the excess separates two labels, within each family.

        Args:
            labels: "scales" or "saturates" (or true or false) by (environment, family), or by environment for
                all its families. Cells without a label are left out.
            estimator: "linear" or "lifted".
            rng: Seeds the permutations.
        """
        check_choice(estimator, "estimator", ESTIMATORS)
        marks, measures = self._marks(labels), getattr(self, estimator)
        used = np.isfinite(marks + measures.floor)
        strata = np.broadcast_to(self.families, marks.shape)[used]
        # Where labels go by environment, its cells are not separate evidence.
        mixed = ((marks == 1).any(axis=1) & (marks == 0).any(axis=1)).any()
        units = None if mixed else np.nonzero(used)[0]
        return {
            axis: separation_test(getattr(measures, axis)[used], marks[used], strata=strata, units=units, rng=rng)
            for axis in AXES
        }

    def summary(self) -> Summary:
        table = {
            "environment": [name for name in self.environments for _ in self.families],
            "family": list(self.families) * len(self.environments),
            "effective rank": self.linear.effective_rank.ravel(),
            "floor": self.linear.floor.ravel().round(2),
            "excess": self.linear.excess.ravel().round(2) + 0.0,
            "lifted excess": self.lifted.excess.ravel().round(2) + 0.0,
        }
        controls = [floors for one in (self.linear, self.lifted) for floors in (one.shuffled_floor, one.iid_floor)]
        return Summary(
            f"Closures of {counted(len(self.environments), 'environment')} at horizon {self.horizon}",
            table,
            f"Of {counted(self.linear.floor.size, 'cell')}, the linear estimator reaches {self.reached['linear']} and "
            f"the lifted one {self.reached['lifted']}, with an excess of at least {self.threshold:g}.",
            [f"The shuffled and i.i.d. controls leave floors of at least {np.nanmin(controls, initial=1):.3f}."],
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each cell's lifted excess against its linear excess."""
        from closure_theory.plots.control import plot_grid_closures

        return plot_grid_closures(self, ax)

    def _marks(self, labels: Mapping[Any, Any]) -> Array:
        marks = np.full(self.linear.floor.shape, np.nan)
        # A cell's own label overrides its environment's.
        for key, label in sorted(labels.items(), key=lambda item: isinstance(item[0], tuple)):
            name, family = key if isinstance(key, tuple) else (key, None)
            if str(name) not in self.environments or family not in (None, *self.families):
                raise ValueError(
                    f"labels names {key!r}, but the environments are {listed(self.environments)} "
                    f"and the families {listed(self.families)}"
                )
            word = str(label).strip().lower().removesuffix(".0")
            check_choice(word, f"the label of {key!r}", _LABELS)
            column = slice(None) if family is None else self.families.index(family)
            marks[self.environments.index(str(name)), column] = _LABELS[word]
        return marks


def grid_closures(
    worlds: str | Sequence[str] | Mapping[str, Any],
    *,
    families: Mapping[str, Family] | None = None,
    horizon: int = 2,
    past: int = 1,
    steps: int = 8000,
    episode_steps: int = 50,
    threshold: float = 0.5,
    rng: Seed = 0,
) -> GridClosures:
    """Measure the closure of each query family in each discrete environment, with a linear and a lifted estimator.

    The linear estimator reads the leading principal components of the one-hot grid. The lifted one adds random
    cosines of them or, given the actions, their products with the action about to be taken.

    Args:
        worlds: Gymnasium ids; or, by name, an id, an environment, a function that builds one, or `Episodes` of
            uniformly random actions. Observations are whole-number codes: (height, width), with or without layers.
        families: By name, a function from one episode's frames to its (steps, columns) query. By default "frame"
            (the contents of the cells), "change" (which cells just changed) and "position" (where each content is).
        horizon, past: The future and the observed steps, as in `estimate_closure`.
        steps, episode_steps: How long to explore each environment, and the longest episode.
        threshold: The excess from which a cell counts as reached.
        rng: Seeds the exploration, the features and the controls.
    """
    worlds = [worlds] if isinstance(worlds, str) else worlds
    named = worlds if isinstance(worlds, Mapping) else {name: name for name in worlds}
    if not named or (families is not None and not families):
        raise ValueError("worlds and families must each hold at least one entry")
    horizon, past = as_count(horizon, "horizon"), as_count(past, "past")
    steps, episode_steps = as_count(steps, "steps"), as_count(episode_steps, "episode_steps")
    threshold = as_number(threshold, "threshold", low=0, high=1)
    rows = []
    for (name, world), stream in zip(named.items(), np.random.default_rng(rng).spawn(len(named)), strict=True):
        try:
            episodes = world if isinstance(world, Episodes) else explore(world, steps, episode_steps, stream)
            rows.append(_measure_world(episodes, families, horizon, past, stream))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    values = np.array([list(row.values()) for row in rows]).transpose(2, 3, 0, 1)
    linear, lifted = (Measures(*arrays) for arrays in values)
    return GridClosures(tuple(map(str, named)), tuple(rows[0]), linear, lifted, horizon, threshold)


def _measure_world(
    episodes: Episodes, families: Mapping[str, Family] | None, horizon: int, past: int, rng: np.random.Generator
) -> dict[str, Array]:
    """For each family, the (estimators, measures) of one environment."""
    grids, choices = as_grids(episodes), _choices(episodes)
    starts = np.cumsum([0, *map(len, episodes.observations[:-1])])
    one_hot = contents(grids)
    if not one_hot.size:
        raise ValueError("its observation never changes")
    state = _principal(one_hot, _STATE_COMPONENTS, rng)
    if families is None:
        queries = {
            "frame": state[:, :_QUERY_COMPONENTS],
            "change": changes(grids, starts),
            "position": positions(grids),
        }
    else:
        queries = {name: _query(family, name, episodes) for name, family in families.items()}
    main = state[:, :_CURVED_COMPONENTS]
    cosines = random_cosines(main, _COSINES, rng)
    present = np.concatenate(
        [
            np.arange(past - 1, len(rows) - horizon) + start
            for rows, start in zip(episodes.observations, starts, strict=True)
        ]
    )
    products = _products(state, choices, present, rng)
    linear, curved, bilinear = (
        np.split(features, starts[1:])
        for features in (state, np.hstack([state, cosines]), np.hstack([state, products]))
    )
    actions = np.split(choices, starts[1:])

    def measure(query: Array) -> Array:
        if not np.ptp(query, axis=0).any():
            return np.full((len(ESTIMATORS), 5), np.nan)
        targets = np.split(_principal(query, _QUERY_COMPONENTS, rng), starts[1:])
        options: dict[str, Any] = {"past": past, "rng": rng, "keep_counters": True, "progress": False}
        return np.array([
            _measures(
                estimate_closure(blind, horizon, targets, **options),
                estimate_closure(informed, horizon, targets, actions, condition="actions", **options),
                rng,
            )
            for blind, informed in ((linear, linear), (curved, bilinear))
        ])  # fmt: skip

    return {name: measure(query) for name, query in queries.items()}


def _measures(blind: ClosureEstimate, informed: ClosureEstimate, rng: np.random.Generator) -> list[float]:
    explained = 1 - blind.held_out_variance_errors**2
    rank = int((explained >= _RANK_SHARE * explained.max()).argmax()) if explained.max() >= _LEAST_EXPLAINED else 0
    floors = informed.controls(rng).held_out_variance_floors
    excess = floors["shuffled"] ** 2 - floors["data"] ** 2
    return [blind.held_out_variance_floor, rank, excess, floors["shuffled"], floors["iid"]]


def _products(state: Array, choices: Array, present: NDArray[np.intp], rng: np.random.Generator) -> Array:
    """State times action, in a form that does not give the action away, which would look like feedback.

    The state is centred on the `present` steps of the windows, and noise drowns what rare states still reveal.
    """
    if not len(present):
        raise ValueError("its episodes are shorter than past + horizon steps")
    factors = (state - state[present].mean(axis=0))[:, : max(1, _PRODUCTS // choices.shape[1])]
    products = (factors[:, :, None] * choices[:, None]).reshape(len(state), -1)
    return products + _PRODUCT_NOISE * rng.standard_normal(products.shape)


def _choices(episodes: Episodes) -> Array:
    """An indicator for each action but the first, however the actions are coded; zeros after an episode's end."""
    if episodes.actions is None:
        raise ValueError("its episodes have no actions")
    actions = np.concatenate(
        [piece["actions"] for piece in read_item(episodes.observations, None, episodes.actions)[0]]
    )
    known = np.isfinite(actions).all(axis=1)
    distinct, index = np.unique(actions[known], axis=0, return_inverse=True)
    if not 1 < len(distinct) <= _MOST_ACTIONS:
        raise ValueError(f"it must take from 2 to {_MOST_ACTIONS:,} different actions, found {len(distinct):,}")
    choices = np.zeros((len(actions), len(distinct)))
    choices[np.flatnonzero(known), index.ravel()] = 1
    return choices[:, 1:]


def _query(family: Family, name: str, episodes: Episodes) -> Array:
    shape = episodes.frame_shape or np.shape(episodes.observations[0])[1:]
    parts = as_episodes([np.asarray(family(np.reshape(rows, (-1, *shape)))) for rows in episodes.observations], name)
    if list(map(len, parts)) != list(map(len, episodes.observations)):
        raise ValueError(f"the family {name!r} must return one row for each frame")
    return as_finite(np.concatenate(parts), f"the family {name!r}")


def _principal(rows: Array, most: int, rng: np.random.Generator) -> Array:
    components = principal_components(rows, min(most, rows.shape[1]), rng)
    spreads = components.var(axis=0)
    return components[:, spreads > RANK_TOLERANCE * spreads.max()]
