"""Jobs that write no row to MySQL."""

import logging
import os
import shutil
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
from pyarrow import json

from .. import BenchError, rowferry
from ..database.export import Export
from ..harness import Bench, Target
from ..results import Result
from ..workload import KEY, Workload, make_workload
from ..workload.transactional import UPDATED_COLUMN, expected_rows, make_transactional

READING_FACTOR = 5
"""Reading is so much faster than loading that it is timed on so many times the rows."""
CHANGED_PERCENTS = (5, 50)
TRANSFORMERS = {
    "pass-through": "plugin = 'map'",
    "map": """plugin = 'map'
        filter = 'balance > 10000'
        set.city = 'upper(city)'
        set.balance = 'round(balance * 1.1, 2)'
        set.tag_0 = "CASE WHEN count_0 > 4 THEN concat(tag_0, '-', tag_1) ELSE 'low' END"
    """,
    "script": """plugin = 'script'
        code = 'row.city = row.city.toUpperCase(); row.count_0 += 1; return row'
    """,
}


def export(bench: Bench, target: Target) -> Iterator[Result]:
    """A full table to Parquet files in a local folder, turn about with the `mysql` client."""
    bench.fill(target)
    job = Export(target.database, target.table, bench.scratch / "export", bench.settings)
    expected = job.expected(bench.workload(seed=1), bench.scratch)
    result = Result("export", target.table, target.pool, bench.rows)
    # Not timed: it fills the code cache.
    rowferry.run(bench.binary, job, bench.home)
    for _ in range(bench.repeat):
        shutil.rmtree(job.folder)
        target.database.settle()
        result.floor_seconds.append(job.floor())
        result.runs.append(rowferry.run(bench.binary, job, bench.home))
        seconds = (result.runs[-1].seconds, result.floor_seconds[-1])
        logging.info("export, %s: %.2f s, and the client %.2f s", target.table, *seconds)
        job.verify(expected)
    shutil.rmtree(job.folder)
    yield result


def reading(bench: Bench, target: Target) -> Iterator[Result]:
    """Every column of a plain table and of transactional ones, with no row written."""
    discard = rowferry.build_plugin("discard", bench.scratch / "plugins")
    plain = make_workload(bench.cache, READING_FACTOR * bench.rows, bench.files, seed=1)
    tables = {0: plain} | {share: make_transactional(plain, share) for share in CHANGED_PERCENTS}

    def job(source: Workload, transformer: str) -> rowferry.Job:
        base = bench.job(target, source)
        return replace(base, reader="hive", transformers=(transformer,))

    target.database.reset()
    rowferry.run(bench.binary, job(bench.tiny, f"plugin = '{discard}'"), bench.home)
    results = {}
    for percent, source in tables.items():
        selecting = job(source, f"plugin = 'map'\nselect = {[KEY, UPDATED_COLUMN]}")
        lines = rowferry.preview(bench.binary, selecting, bench.home)
        rows = json.read_json(pa.BufferReader(lines)).sort_by(KEY)
        if not rows.equals(expected_rows(plain, percent, KEY)):
            raise BenchError(f"{source.folder} does not read as it should")
        kind = f"{percent}% changed" if percent else "plain"
        results[source] = Result(f"reading, {kind}", "", "", len(rows))
    for _ in range(bench.repeat):
        for source, result in results.items():
            run = rowferry.run(bench.binary, job(source, f"plugin = '{discard}'"), bench.home)
            logging.info("%s: %.2f s, %d MiB", result.scenario, run.seconds, run.peak_rss >> 20)
            if (read := run.report["rows_read"]) != result.rows:
                raise BenchError(f"rowferry read {read:,} rows of {result.rows:,}")
            result.runs.append(run)
    yield from results.values()


def plugins(bench: Bench, target: Target) -> Iterator[Result]:
    """The time in one plugin, as the report gives it, on a single core."""
    discard = f"plugin = '{rowferry.build_plugin('discard', bench.scratch / 'plugins')}'"
    job = bench.job(target, bench.workload(seed=1))
    cases = {"orc": (discard,)} | {name: (keys, discard) for name, keys in TRANSFORMERS.items()}
    results = {name: Result(f"plugins, {name}", "", "", bench.rows) for name in cases}
    target.database.reset()
    for keys in cases.values():
        warming = replace(bench.job(target, bench.tiny), transformers=keys)
        rowferry.run(bench.binary, warming, bench.home)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    for _ in range(bench.repeat):
        for name, keys in cases.items():
            run = rowferry.run(bench.binary, replace(job, transformers=keys), bench.home)
            seconds = run.report["plugins"][len(keys) - 1]["seconds"]
            results[name].runs.append(replace(run, seconds=seconds))
    os.sched_setaffinity(0, cores)
    yield from results.values()
