"""What the scenarios share. Each timed load starts on a server at rest, and is verified after."""

import logging
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from . import BenchError, rowferry
from .database import Database
from .database.floor import Floor
from .database.verify import verify
from .results import Result
from .servers import Hdfs, LocalDisk
from .workload import Workload, make_workload

TINY_ROWS = 10


@dataclass(frozen=True)
class Target:
    database: Database
    pool: str
    table: str


@dataclass
class Bench:
    binary: Path
    rows: int
    full_rows: int
    chart: Path | None
    files: int
    repeat: int
    settings: dict[str, str]
    cache: Path
    scratch: Path
    storage: Hdfs | LocalDisk
    _floors: dict[int, Floor] = field(default_factory=dict, init=False)
    _warm: set[Database] = field(default_factory=set, init=False)

    def workload(self, seed: int) -> Workload:
        return make_workload(self.cache, self.rows, self.files, seed)

    @cached_property
    def tiny(self) -> Workload:
        return make_workload(self.cache, TINY_ROWS, files=1, seed=1)

    @property
    def home(self) -> Path:
        return self.scratch / "home"

    def floor(self, seed: int) -> Floor:
        if seed not in self._floors:
            self._floors[seed] = Floor(self.workload(seed), self.scratch / f"floor-{seed}")
        return self._floors[seed]

    def job(
        self,
        target: Target,
        source: Workload,
        mode: str = "insert",
        settings: dict[str, str] | None = None,
    ) -> rowferry.Job:
        """A scenario's own `settings` win over the user's."""
        path, settings = self.storage.locate(source), self.settings | (settings or {})
        return rowferry.Job(path, target.database.url, target.table, mode, settings)

    def fill(self, target: Target) -> None:
        """Leaves a new table with the rows of seed 1, loaded in key order."""
        target.database.reset()
        self.floor(seed=1).load(target.database, target.table)

    def warm_up(self, target: Target) -> None:
        """Pays for what only a first load would: compiling plugins, and mapping the buffer pool."""
        if target.database not in self._warm:
            target.database.reset()
            rowferry.run(self.binary, self.job(target, self.tiny), self.home)
            self.fill(target)
            self._warm.add(target.database)

    def measure(
        self,
        result: Result,
        target: Target,
        job: rowferry.Job,
        *options: str | Path,
        home: Path | None = None,
    ) -> rowferry.Run:
        """Adds one run of rowferry to `result`, which the caller is to check."""
        database = target.database
        database.settle()
        deadlocks, binlog_bytes = database.deadlocks(), database.binlog_bytes()
        run = rowferry.run(self.binary, job, home or self.home, *options)
        result.deadlocks += database.deadlocks() - deadlocks
        result.binlog_bytes.append(database.binlog_bytes() - binlog_bytes)
        result.runs.append(run)
        logging.info("%s, %s: %s", result.scenario, target.table, run.describe())
        return run

    def check(
        self, run: rowferry.Run, target: Target, source: Workload, kept: Workload | None = None
    ) -> None:
        """The table must hold the `kept` rows, by default the source's, and the report agree."""
        kept = kept or source
        verify(target.database, target.table, kept, self.scratch)
        read = run.report["rows_read"]
        landed = run.report["rows_written"] + run.report["rows_unchanged"]
        if (read, landed) != (source.rows, min(source.rows, kept.rows)):
            raise BenchError(
                f"rowferry reports {read:,} rows read and {landed:,} written or unchanged, "
                f"of {source.rows:,}"
            )

    def time(
        self,
        result: Result,
        target: Target,
        source: Workload,
        mode: str = "insert",
        settings: dict[str, str] | None = None,
        home: Path | None = None,
        kept: Workload | None = None,
    ) -> rowferry.Run:
        """Measures a run, and checks it."""
        run = self.measure(result, target, self.job(target, source, mode, settings), home=home)
        self.check(run, target, source, kept)
        return run
