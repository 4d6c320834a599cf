"""Writes into a full table.

One that has been rewritten has split its pages, which makes the next rewrite cheaper. So each
starts from a newly filled table.
"""

import logging
from collections.abc import Iterator
from statistics import median

from .. import BenchError
from ..database.floor import Method
from ..harness import Bench, Target
from ..results import MIB, Result
from ..workload.changed import make_changed

MANY_CHANNELS = {"channels": "16", "adapt": "false"}
UPSERT_METHODS = {
    "profiles": (Method.STAGED,),
    # REPLACE would give the rows of `profiles` new ids, and is slower there.
    "profiles_by_cid": (Method.STAGED, Method.REPLACE),
}


def upsert(bench: Bench, target: Target) -> Iterator[Result]:
    """New values for every key, turn about with the ready-made methods. The best is the floor."""
    bench.warm_up(target)
    result = Result("upsert", target.table, target.pool, bench.rows)
    floor = bench.floor(seed=2)
    timings: dict[Method, list[float]] = {method: [] for method in UPSERT_METHODS[target.table]}
    for _ in range(bench.repeat):
        for method, seconds in timings.items():
            bench.fill(target)
            target.database.settle()
            seconds.append(floor.load(target.database, target.table, method))
            logging.info("floor by %s, %s: %.2f s", method, target.table, seconds[-1])
        bench.fill(target)
        bench.time(result, target, bench.workload(seed=2), "upsert")
    best = min(timings, key=lambda method: median(timings[method]))
    result.floor_seconds = timings[best]
    result.figures["Floor method"] = best
    yield result


def refresh(bench: Bench, target: Target) -> Iterator[Result]:
    """New values for every key, on many connections: the job that deadlocks."""
    bench.warm_up(target)
    for mode in ("replace", "upsert"):
        result = Result(f"refresh, {mode}", target.table, target.pool, bench.rows)
        for _ in range(bench.repeat):
            bench.fill(target)
            bench.time(result, target, bench.workload(seed=2), mode, MANY_CHANNELS)
        result.figures["Channels"] = f"{result.reported('channels'):g}"
        yield result


def mirror(bench: Bench, target: Target) -> Iterator[Result]:
    """A source of which 1% has changed, in three modes, turn about."""
    bench.warm_up(target)
    changed = make_changed(bench.workload(seed=1), bench.workload(seed=2))
    results = {
        mode: Result(f"1% changed, {mode}", target.table, target.pool, bench.rows)
        for mode in ("overwrite", "mirror", "upsert")
    }
    for _ in range(bench.repeat):
        bench.fill(target)
        report = bench.time(results["mirror"], target, changed.source, "mirror").report
        written, deleted = report["rows_written"], report["rows_deleted"]
        if (written, deleted) != (changed.written, changed.deleted):
            raise BenchError(
                f"mirror wrote {written:,} rows and deleted {deleted:,}, "
                f"not {changed.written:,} and {changed.deleted:,}"
            )
        # What the old table holds makes no difference to this mode.
        bench.time(results["overwrite"], target, changed.source, "overwrite")
        bench.fill(target)
        bench.time(results["upsert"], target, changed.source, "upsert", kept=changed.upserted)

    overwrite = results["overwrite"]
    for result in results.values():
        result.figures["Rows written"] = f"{result.reported('rows_written'):,.0f}"
        result.figures["Times as fast"] = f"{overwrite.seconds / result.seconds:.2f}"
        if target.database.has_binlog:
            logged = median(result.binlog_bytes)
            result.figures["Binary log (MiB)"] = f"{logged / MIB:.2f}"
            result.figures["Of overwrite's"] = f"{logged / median(overwrite.binlog_bytes):.2%}"
        yield result
