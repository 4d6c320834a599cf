"""What is timed. Each load starts on new tables and a server at rest, and is verified after."""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
from pyarrow import json

from . import BenchError, rowferry
from .database import Database
from .export import Export
from .flawed import make_flawed
from .floor import Floor
from .results import Result
from .transactional import UPDATED_COLUMN, expected_rows, make_transactional
from .verify import verify
from .workload import KEY, Workload, make_workload

REFRESH = {"channels": "16"}
STARTUP_ROWS = 10
STARTUP_RUNS = 5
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


@dataclass(frozen=True)
class Target:
    database: Database
    pool: str
    table: str


@dataclass
class Bench:
    binary: Path
    rows: int
    files: int
    repeat: int
    settings: dict[str, str]
    cache: Path
    scratch: Path
    locate: Callable[[Workload], str]
    """Gives the path or URL at which rowferry is to read a workload."""

    def first_load(self, target: Target) -> Iterator[Result]:
        """Into an empty table, turn about with the floor so that both meet the same noise."""
        self._warm_up(target)
        result = Result("first load", target.table, target.pool, self.rows)
        floor = self._floor
        # Not timed: a server's first load also pays for mapping its buffer pool.
        target.database.reset()
        floor.load(target.database, target.table)
        for _ in range(self.repeat):
            target.database.reset()
            target.database.settle()
            result.floor_seconds.append(floor.load(target.database, target.table))
            logging.info("floor, %s: %.2f s", target.table, result.floor_seconds[-1])
            target.database.reset()
            self._time(result, target, self._workload(seed=1))
        yield result

    def refresh(self, target: Target) -> Iterator[Result]:
        """New values for every key of a full table, on many connections: the job that deadlocks."""
        self._warm_up(target)
        for mode in ("replace", "upsert"):
            result = Result(f"refresh, {mode}", target.table, target.pool, self.rows)
            for _ in range(self.repeat):
                target.database.reset()
                self._floor.load(target.database, target.table)
                self._time(result, target, self._workload(seed=2), mode, REFRESH)
            yield result

    def safeguards(self, target: Target) -> Iterator[Result]:
        """What keeping progress and setting bad rows aside cost a first load, turn about."""
        self._warm_up(target)
        clean = self._workload(seed=1)
        flawed, good = make_flawed(clean)
        cases: dict[str, tuple[Workload, Workload, dict[str, str]]] = {
            "no progress kept": (clean, clean, {"state_table": '""'}),
            "as usual": (clean, clean, {}),
            "0.1% bad rows": (flawed, good, {"max_rejects": '"0.1%"'}),
        }
        results = {
            case: Result(f"safeguards, {case}", target.table, target.pool, self.rows)
            for case in cases
        }
        for _ in range(self.repeat):
            for case, (source, kept, settings) in cases.items():
                target.database.reset()
                self._time(results[case], target, source, settings=settings, kept=kept)
        yield from results.values()

    def export(self, target: Target) -> Iterator[Result]:
        """A full table to Parquet files in a local folder, turn about with the `mysql` client."""
        target.database.reset()
        self._floor.load(target.database, target.table)
        job = Export(target.database, target.table, self.scratch / "export", self.settings)
        expected = job.expected(self._workload(seed=1), self.scratch)
        result = Result("export", target.table, target.pool, self.rows)
        # Not timed: it fills the code cache.
        rowferry.run(self.binary, job, self._home)
        for _ in range(self.repeat):
            shutil.rmtree(job.folder)
            target.database.settle()
            result.floor_seconds.append(job.floor())
            result.runs.append(rowferry.run(self.binary, job, self._home))
            seconds = (result.runs[-1].seconds, result.floor_seconds[-1])
            logging.info("export, %s: %.2f s, and the client %.2f s", target.table, *seconds)
            job.verify(expected)
        shutil.rmtree(job.folder)
        yield result

    def startup(self, target: Target) -> Iterator[Result]:
        """A job so small that starting is all of it, without and then with compiled plugins."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as home:
            for cache, runs in (("cold", 1), ("warm", max(self.repeat, STARTUP_RUNS))):
                result = Result(f"startup, {cache}", target.table, target.pool, STARTUP_ROWS)
                for _ in range(runs):
                    target.database.reset()
                    self._time(result, target, self._tiny, home=Path(home))
                yield result

    def reading(self, target: Target) -> Iterator[Result]:
        """Every column of a plain table and of transactional ones, with no row written."""
        discard = rowferry.build_plugin("discard", self.scratch / "plugins")
        plain = make_workload(self.cache, READING_FACTOR * self.rows, self.files, seed=1)
        tables = {0: plain} | {
            share: make_transactional(plain, share) for share in CHANGED_PERCENTS
        }

        def job(source: Workload, transformer: str) -> rowferry.Job:
            base = self._job(target, source)
            return replace(base, reader="hive", transformers=(transformer,))

        target.database.reset()
        rowferry.run(self.binary, job(self._tiny, f"plugin = '{discard}'"), self._home)
        results = {}
        for percent, source in tables.items():
            selecting = job(source, f"plugin = 'map'\nselect = {[KEY, UPDATED_COLUMN]}")
            lines = rowferry.preview(self.binary, selecting, self._home)
            rows = json.read_json(pa.BufferReader(lines)).sort_by(KEY)
            if not rows.equals(expected_rows(plain, percent, KEY)):
                raise BenchError(f"{source.folder} does not read as it should")
            kind = f"{percent}% changed" if percent else "plain"
            results[source] = Result(f"reading, {kind}", "", "", len(rows))
        for _ in range(self.repeat):
            for source, result in results.items():
                run = rowferry.run(self.binary, job(source, f"plugin = '{discard}'"), self._home)
                logging.info("%s: %.2f s, %d MiB", result.scenario, run.seconds, run.peak_rss >> 20)
                if run.rows_read != result.rows:
                    raise BenchError(f"rowferry read {run.rows_read:,} rows of {result.rows:,}")
                result.runs.append(run)
        yield from results.values()

    def plugins(self, target: Target) -> Iterator[Result]:
        """The time in one plugin, as the report gives it, on a single core."""
        discard = f"plugin = '{rowferry.build_plugin('discard', self.scratch / 'plugins')}'"
        job = self._job(target, self._workload(seed=1))
        cases = {"orc": (discard,)} | {name: (keys, discard) for name, keys in TRANSFORMERS.items()}
        results = {name: Result(f"plugins, {name}", "", "", self.rows) for name in cases}
        target.database.reset()
        for keys in cases.values():
            warming = replace(self._job(target, self._tiny), transformers=keys)
            rowferry.run(self.binary, warming, self._home)
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cores)})
        for _ in range(self.repeat):
            for name, keys in cases.items():
                run = rowferry.run(self.binary, replace(job, transformers=keys), self._home)
                results[name].runs.append(replace(run, seconds=run.plugin_seconds[len(keys) - 1]))
        os.sched_setaffinity(0, cores)
        yield from results.values()

    def _workload(self, seed: int) -> Workload:
        return make_workload(self.cache, self.rows, self.files, seed)

    @cached_property
    def _tiny(self) -> Workload:
        return make_workload(self.cache, STARTUP_ROWS, files=1, seed=1)

    @cached_property
    def _floor(self) -> Floor:
        return Floor(self._workload(seed=1), self.scratch / "floor")

    @property
    def _home(self) -> Path:
        return self.scratch / "home"

    def _job(
        self,
        target: Target,
        source: Workload,
        mode: str = "insert",
        settings: dict[str, str] | None = None,
    ) -> rowferry.Job:
        settings = (settings or {}) | self.settings
        return rowferry.Job(self.locate(source), target.database.url, target.table, mode, settings)

    def _warm_up(self, target: Target) -> None:
        """Fills the code cache, so that compiling plugins is timed by `startup` alone."""
        target.database.reset()
        rowferry.run(self.binary, self._job(target, self._tiny), self._home)

    def _time(
        self,
        result: Result,
        target: Target,
        source: Workload,
        mode: str = "insert",
        settings: dict[str, str] | None = None,
        home: Path | None = None,
        kept: Workload | None = None,
    ) -> None:
        """Adds one run of rowferry to `result`. It must leave the `kept` rows, by default all."""
        database, kept = target.database, kept or source
        job = self._job(target, source, mode, settings)
        database.settle()
        deadlocks_before = database.deadlocks()
        run = rowferry.run(self.binary, job, home or self._home)
        result.deadlocks += database.deadlocks() - deadlocks_before
        case = f"{result.scenario}, {target.table}"
        logging.info("%s: %.2f s, %d MiB", case, run.seconds, run.peak_rss >> 20)

        verify(database, target.table, kept, self.scratch)
        if (run.rows_read, run.rows_written) != (source.rows, kept.rows):
            raise BenchError(
                f"rowferry reports {run.rows_read:,} rows read and {run.rows_written:,} written, "
                f"of {source.rows:,}"
            )
        result.runs.append(run)
