"""Follow a network's training until it settles, and read off when each mode arrived."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from closure_theory.ceiling.network import Network
from closure_theory.numerics.checks import Array

# A run has settled when no mode is further than this share of itself from its limit.
SETTLED = 1e-3


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The fields of `GradientFlow` that depend on the method."""

    times: Array
    strengths: Array
    final_strengths: Array
    arrival_times: Array
    rank: int
    settled: bool
    layers: list[Array]


def follow(
    network: Network,
    start: Array,
    path: Iterator[tuple[float, Array]],
    wanted: Array | None,
    max_steps: int,
    generic: bool,
) -> Trajectory:
    """Record the strengths along `path` until it has settled and passed the wanted times.

    A `generic` start is known to reach the optimum; a user's own may lie where it cannot.
    """
    from scipy.interpolate import CubicSpline

    watch = _Stillness(network, start) if network.decay else _Optimality(network)
    last_wanted = 0 if wanted is None else wanted.max()
    times, records, weights, settled = [0.0], [network.measure(start)], start, False
    with np.errstate(over="ignore", invalid="ignore"):
        for time, weights in islice(path, max_steps):
            times.append(time)
            records.append(network.measure(weights))
            if not math.isfinite(records[-1][-1]):
                raise ValueError(f"training diverged at step {len(times) - 1:,}; lower learning_rate")
            settled = watch.has_settled(time, weights, records[-1][-1])
            if settled and time >= last_wanted:
                break
    if times[-1] < last_wanted:
        advice = "raise max_steps" if len(times) > max_steps else "ask for earlier times"
        raise ValueError(f"{len(times) - 1:,} steps reach only time {times[-1]:.4g} of {last_wanted:g}; {advice}")
    clock, strengths = np.array(times), np.array(records)[:, :-1]
    final, rank = _as_reached(network, weights, strengths[-1])
    best = np.where(np.arange(len(final)) < network.sizes[1], network.modes.values, 0)
    # A settled run differs from `best` only if modes tie at the edge of the width, and the start chose a mixture.
    if not network.decay and (np.abs(final - best).max() < 0.1 * best[best > 0][-1] if settled else generic):
        final, rank = best, int(np.count_nonzero(best))
    arrivals = np.array([_arrival(clock, *mode) for mode in zip(strengths.T, final, strict=True)])
    if wanted is not None:
        clock, strengths = wanted, CubicSpline(clock, strengths)(wanted)
    return Trajectory(clock, strengths, final, arrivals, rank, settled, network.layers(weights))


class _Optimality:
    """With no weight decay, almost every start ends at the reduced-rank regression, whose loss is known."""

    def __init__(self, network: Network) -> None:
        kept = network.modes.values[: network.sizes[1]]
        self.goal = kept @ kept - max((SETTLED * kept[-1]) ** 2, 1e-12 * kept[0] ** 2)

    def has_settled(self, _time: float, _weights: Array, explained: float) -> bool:
        return bool(explained > self.goal)


class _Stillness:
    """Under weight decay, each singular value must vanish or hold still while time doubles, and not on a plateau."""

    def __init__(self, network: Network, start: Array) -> None:
        self.network, self.earlier = network, network.spectrum(start)
        self.vanished = 1e-4 * self.earlier[0]
        self.next_look = 1 / network.pace
        self.settled = False

    def has_settled(self, time: float, weights: Array, _explained: float) -> bool:
        if time >= self.next_look:
            now = self.network.spectrum(weights)
            still = _learned(self.network, now) & (np.abs(now - self.earlier) < 0.1 * SETTLED * now)
            self.settled = bool((still | (now < max(self.vanished, 1e-13 * now[0]))).all())
            self.earlier, self.next_look = now, 2 * time
        return self.settled


def _as_reached(network: Network, weights: Array, strengths: Array) -> tuple[Array, int]:
    """The strengths of the modes that are learned, and the rank, where the run stopped."""
    rank = int(_learned(network, network.spectrum(weights)).sum())
    return np.where(_learned(network, strengths), strengths, 0), rank


def _learned(network: Network, strengths: Array) -> NDArray[np.bool_]:
    return strengths > SETTLED * network.modes.values[: len(strengths)]


def _arrival(times: Array, strengths: Array, final: float) -> float:
    from scipy.interpolate import CubicSpline

    after = int(np.argmax(strengths >= final / 2))
    if not final or strengths[after] < final / 2:
        return math.inf
    if after == 0:
        return 0.0
    near = slice(max(after - 2, 0), after + 2)
    fine = np.linspace(times[after - 1], times[after], 65)
    return float(np.interp(final / 2, CubicSpline(times[near], strengths[near])(fine), fine))
