"""Run cells on any executor, keeping each as it finishes."""

import itertools
import math
import pkgutil
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, as_completed
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from tqdm.auto import tqdm

from closure_theory.numerics.checks import as_count
from closure_train.extra import naming_the_extra
from closure_train.records import Cell, Record, make_record, read_record, write_record

Folder = str | PathLike[str]

_LARGEST_GROUP = 12
# Workers whose sweep was killed end themselves after this long.
_IDLE_SECONDS = 10
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Outcome:
    """By cell key: the records of the finished cells, and the tracebacks of those that failed."""

    records: dict[str, Record]
    failures: dict[str, str]


def run_cells(
    cells: Iterable[Cell],
    folder: Folder | None = None,
    *,
    executor: Executor | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Outcome:
    """Compute the cells that have no record yet. A cell that fails stops no other, and is tried again next time.

    Args:
        cells: The cells; repeats are computed once.
        folder: Where records are kept. With None nothing is kept, so nothing can resume.
        executor: Any `concurrent.futures` executor, such as Dask's `client.get_executor()`. Its workers need
            not see `folder`.
        workers: Without an executor, the number of local one-thread processes: by default one a core. With 1,
            cells run in this process.
        progress: Whether to show a progress bar.
    """
    unique = {cell.key: cell for cell in cells}
    outcome = Outcome({}, {})
    if folder is not None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        outcome.records.update({key: found for key, cell in unique.items() if (found := read_record(cell, folder))})
    workers = cpu_count() if workers is None else as_count(workers, "workers")
    jobs = _jobs([cell for key, cell in unique.items() if key not in outcome.records], workers)
    with tqdm(total=len(unique), initial=len(outcome.records), disable=not (progress and jobs), unit="cell") as bar:
        for job, results in _finished(jobs, executor, min(workers, len(jobs))):
            for cell, result in zip(job, results, strict=True):
                if isinstance(result, str):
                    outcome.failures[cell.key] = result
                    continue
                outcome.records[cell.key] = result
                if folder is not None:
                    write_record(cell, result, folder)
            bar.update(len(job))
    return outcome


def _jobs(cells: Sequence[Cell], workers: int) -> list[list[Cell]]:
    """Cells of one group go together, in parts small enough to keep every worker busy."""
    groups: dict[object, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(cell.key if cell.group is None else (cell.task, cell.group), []).append(cell)
    largest = min(_LARGEST_GROUP, math.ceil(len(cells) / workers))
    sized = [(group, math.ceil(len(group) / math.ceil(len(group) / largest))) for group in groups.values()]
    return [group[start : start + size] for group, size in sized for start in range(0, len(group), size)]


def _finished(
    jobs: list[list[Cell]], executor: Executor | None, workers: int
) -> Iterator[tuple[list[Cell], list[Record | str]]]:
    if executor is not None:
        yield from _submitted(jobs, executor)
    elif workers <= 1:
        yield from ((job, _compute(job)) for job in jobs)
    else:
        yield from _on_local_processes(jobs, workers)


def _submitted(jobs: list[list[Cell]], executor: Executor) -> Iterator[tuple[list[Cell], list[Record | str]]]:
    futures = {_submit(executor, job): job for job in jobs}
    try:
        for future in as_completed(futures):
            yield futures[future], _results(future, futures[future])
    finally:
        for future in futures:
            future.cancel()


def _on_local_processes(jobs: list[list[Cell]], workers: int) -> Iterator[tuple[list[Cell], list[Record | str]]]:
    """One pool a worker, because a process that dies, as for lack of memory, takes its whole pool's work with it."""
    waiting = iter(jobs)
    running: dict[Future[list[Record | str]], tuple[list[Cell], ProcessPoolExecutor]] = {}
    pools: list[ProcessPoolExecutor] = []

    def start(job: list[Cell], pool: ProcessPoolExecutor | None) -> None:
        if pool is None:
            pools.append(pool := ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env=_ONE_THREAD))
        running[_submit(pool, job)] = job, pool

    try:
        for job in itertools.islice(waiting, workers):
            start(job, None)
        while running:
            future = next(as_completed(running))
            job, pool = running.pop(future)
            if following := next(waiting, None):
                start(following, None if future.exception() else pool)
            yield job, _results(future, job)
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=bool(running))


def _submit(executor: Executor, job: list[Cell]) -> Future[list[Record | str]]:
    """Workers cannot import a function of a script or a notebook, so such a task travels with its job."""
    module, _, name = job[0].task.partition(":")
    return executor.submit(_compute, job, getattr(sys.modules[module], name, None) if module == "__main__" else None)


def _results(future: Future[list[Record | str]], job: list[Cell]) -> list[Record | str]:
    error = future.exception()
    return future.result() if error is None else ["".join(traceback.format_exception(error))] * len(job)


def _compute(job: list[Cell], task: Callable[..., Any] | None = None) -> list[Record | str]:
    """Each cell's record, or its traceback."""
    try:
        with naming_the_extra(job[0].task):
            task = task or pkgutil.resolve_name(job[0].task)
        configs, seeds = [cell.identity["config"] for cell in job], [cell.seed for cell in job]
        start = time.process_time()
        results = [task(configs[0], seeds[0])] if job[0].group is None else task(configs, seeds)
        seconds = (time.process_time() - start) / len(job)
        return [make_record(cell, result, seconds) for cell, result in zip(job, results, strict=True)]
    except Exception:
        if len(job) == 1:
            return [traceback.format_exc()]
    # One member can spoil a group, so each gets a run of its own.
    return [result for cell in job for result in _compute([cell], task)]
