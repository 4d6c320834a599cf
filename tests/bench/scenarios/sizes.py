"""Whether rate and memory hold as tables grow long or wide."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from ..chart import rate_chart
from ..harness import Bench, Target
from ..results import MIB, Result
from ..workload import make_workload
from ..workload.shapes import SHAPES

SCALE_FACTOR = 10
DEFAULT_MEMORY_MIB, SMALL_MEMORY_MIB = 512, 256


def memory(mib: int) -> dict[str, str]:
    return {"memory": f'"{mib}MiB"'}


def memory_figures(result: Result, mib: int) -> dict[str, str]:
    return {
        "Setting (MiB)": str(mib),
        "Of the setting": f"{result.peak_rss / (mib * MIB):.0%}",
        "Spilled (MiB)": f"{result.reported('bytes_spilled') / MIB:,.0f}",
    }


def scale(bench: Bench, target: Target) -> Iterator[Result]:
    """First loads of the usual size and of ten times that, turn about, at two `memory` settings."""
    bench.warm_up(target)
    small = bench.workload(seed=1)
    large = make_workload(bench.cache, SCALE_FACTOR * bench.rows, bench.files, seed=1)
    for mib in (DEFAULT_MEMORY_MIB, SMALL_MEMORY_MIB):
        results = {
            source: Result("scale", target.table, target.pool, source.rows)
            for source in (small, large)
        }
        for _ in range(bench.repeat):
            for source, result in results.items():
                target.database.reset()
                bench.time(result, target, source, settings=memory(mib))
        for result in results.values():
            result.figures = memory_figures(result, mib)
            result.figures["Of the smaller's rate"] = f"{result.rate / results[small].rate:.0%}"
            yield result
    target.database.reset()
    bench.storage.release(large)


def shapes(bench: Bench, target: Target) -> Iterator[Result]:
    """First loads of very many columns and of very large values, at the default `memory`."""
    bench.warm_up(target)
    for shape in SHAPES:
        source = shape.make(bench.cache, bench.rows, bench.files)
        own = replace(target, table=shape.table)
        result = Result(f"shapes, {shape.description}", own.table, own.pool, source.rows)
        for _ in range(bench.repeat):
            own.database.reset()
            own.database.execute(shape.definition())
            bench.time(result, own, source, settings=memory(DEFAULT_MEMORY_MIB))
        result.figures = memory_figures(result, DEFAULT_MEMORY_MIB)
        yield result
        own.database.reset()
        bench.storage.release(source)


def full_size(bench: Bench, target: Target) -> Iterator[Result]:
    """One first load of a production table's size, with a chart of its rate."""
    assert bench.chart
    bench.warm_up(target)
    target.database.reset()
    source = make_workload(bench.cache, bench.full_rows, bench.files, seed=1)
    result = Result("full size", target.table, target.pool, source.rows)
    run = bench.measure(result, target, bench.job(target, source))
    binlog = "on" if target.database.has_binlog else "off"
    result.figures = {
        "Reading seconds": f"{run.report['phases']['reading']:.1f}",
        "Spilled (MiB)": f"{run.report['bytes_spilled'] / MIB:,.0f}",
        "Binary log": binlog,
    }
    title = f"{source.rows:,} rows into {target.table}, pool {target.pool}, binary log {binlog}"
    bench.chart.write_text(rate_chart(run, title), encoding="utf-8")
    bench.storage.release(source)
    logging.info("Wrote %s; verifying", bench.chart)
    bench.check(run, target, source)
    yield result
    target.database.reset()
