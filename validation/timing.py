"""Time a call beside its peers in one run."""

import resource
import time
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass

Call = Callable[[], object]

_SHORTEST_SAMPLE = 0.02
_MOST_ROUNDS = 7


@dataclass(frozen=True)
class Comparison:
    """One row of the benchmark table. `target` is the ratio aimed at; a row with no peer is a plain timing."""

    case: str
    seconds: float
    peer: str | None = None
    peer_seconds: float | None = None
    target: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return None if self.peer_seconds is None else self.peer_seconds / self.seconds


def best_seconds(*calls: Call, budget: float = 1.0) -> list[float]:
    """The least CPU time of each call, taken in turns for about `budget` seconds so that drift hits all alike."""
    best = [_cpu_seconds(call, 1) for call in calls]
    start = _cpu_clock()
    for _ in range(_MOST_ROUNDS):
        for index, call in enumerate(calls):
            # A call that outlasts the budget is not repeated: its warm-up is lost in its length.
            if best[index] < 3 * budget:
                repeats = 1 + int(_SHORTEST_SAMPLE / max(best[index], 1e-6))
                best[index] = min(best[index], _cpu_seconds(call, repeats))
        if _cpu_clock() - start > budget:
            break
    return best


def compare(
    case: str,
    ours: Call,
    peers: Mapping[str, Call],
    *,
    target: float | None = None,
    note: str = "",
    budget: float = 1.0,
) -> Comparison:
    """Our time beside that of the fastest of `peers`."""
    seconds, *others = best_seconds(ours, *peers.values(), budget=budget)
    peer_seconds, peer = min(zip(others, peers, strict=True), default=(None, None))
    return Comparison(case, seconds, peer, peer_seconds, target, note)


def peak_megabytes(call: Call) -> float:
    """The most memory that Python and numpy held for `call` at any moment."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def _cpu_seconds(call: Call, repeats: int) -> float:
    start = _cpu_clock()
    for _ in range(repeats):
        call()
    return (_cpu_clock() - start) / repeats


def _cpu_clock() -> float:
    """CPU seconds of this process and of its finished children, so that cold starts can be timed too."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
