"""Loads of a whole table."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..harness import TINY_ROWS, Bench, Target
from ..results import Result
from ..workload import Workload
from ..workload.flawed import make_flawed

STARTUP_RUNS = 5


def first_load(bench: Bench, target: Target) -> Iterator[Result]:
    """Into an empty table, turn about with the floor so that both meet the same noise."""
    bench.warm_up(target)
    result = Result("first load", target.table, target.pool, bench.rows)
    for _ in range(bench.repeat):
        time_floor(bench, target, result)
        target.database.reset()
        bench.time(result, target, bench.workload(seed=1))
    yield result


def overwrite(bench: Bench, target: Target) -> Iterator[Result]:
    """Other values in place of the table that the floor has just filled."""
    bench.warm_up(target)
    result = Result("overwrite", target.table, target.pool, bench.rows)
    for _ in range(bench.repeat):
        time_floor(bench, target, result)
        bench.time(result, target, bench.workload(seed=2), "overwrite")
    yield result


def time_floor(bench: Bench, target: Target, result: Result) -> None:
    floor = bench.floor(seed=1)
    target.database.reset()
    target.database.settle()
    result.floor_seconds.append(floor.load(target.database, target.table))
    logging.info("floor, %s: %.2f s", target.table, result.floor_seconds[-1])


def safeguards(bench: Bench, target: Target) -> Iterator[Result]:
    """What keeping progress and setting bad rows aside cost a first load, turn about."""
    bench.warm_up(target)
    clean = bench.workload(seed=1)
    flawed, good = make_flawed(clean)
    cases: dict[str, tuple[Workload, Workload, dict[str, str]]] = {
        "no progress kept": (clean, clean, {"state_table": '""'}),
        "as usual": (clean, clean, {}),
        "0.1% bad rows": (flawed, good, {"max_rejects": '"0.1%"'}),
    }
    results = {
        case: Result(f"safeguards, {case}", target.table, target.pool, bench.rows) for case in cases
    }
    for _ in range(bench.repeat):
        for case, (source, kept, settings) in cases.items():
            target.database.reset()
            bench.time(results[case], target, source, settings=settings, kept=kept)
    yield from results.values()


def startup(bench: Bench, target: Target) -> Iterator[Result]:
    """A job so small that starting is all of it, without and then with compiled plugins."""
    with tempfile.TemporaryDirectory(dir=bench.scratch) as home:
        for cache, runs in (("cold", 1), ("warm", max(bench.repeat, STARTUP_RUNS))):
            result = Result(f"startup, {cache}", target.table, target.pool, TINY_ROWS)
            for _ in range(runs):
                target.database.reset()
                bench.time(result, target, bench.tiny, home=Path(home))
            yield result
