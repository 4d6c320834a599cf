"""Tables that strain memory: one of very many columns, and one of very large values."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import orc

from . import KEY, Workload, make_once, version_of
from .make_profiles import cids

COLUMNS = 1000
VALUE_BYTES = 16 << 20

Values = Callable[[np.random.Generator, int], pa.Array]


def numbers(rng: np.random.Generator, rows: int, below: int = 10**6) -> pa.Array:
    return pa.array(rng.integers(0, below, rows), mask=rng.random(rows) < 0.1)


def large_values(rng: np.random.Generator, rows: int) -> pa.Array:
    """Binary, because this ORC writer, unlike Hive's, copies whole texts into its statistics."""
    return pa.array([rng.bytes(VALUE_BYTES // 2).hex().encode() for _ in range(rows)])


# A thousand of these fit in InnoDB's limit of half a page for a row.
SMALL_TYPES: dict[str, Values] = {
    "INT": lambda rng, rows: numbers(rng, rows).cast(pa.int32()),
    "BIGINT": lambda rng, rows: numbers(rng, rows, below=10**12),
    "DOUBLE": lambda rng, rows: pa.array(rng.integers(0, 10_000, rows) / 100),
    "VARCHAR(6) CHARSET ascii": lambda rng, rows: numbers(rng, rows).cast(pa.string()),
}


@dataclass(frozen=True)
class Shape:
    description: str
    table: str
    columns: dict[str, tuple[str, Values]]
    """Those after the key, with their types in SQL."""
    reference_rows: int
    """It has one row for so many of the reference workload's, which makes more than `memory`."""
    batch_rows: int
    """A stripe can end only between batches."""

    def definition(self) -> str:
        columns = ", ".join(f"{name} {sql}" for name, (sql, _) in self.columns.items())
        return f"CREATE TABLE {self.table} ({KEY} VARCHAR(32) PRIMARY KEY, {columns})"

    def make(self, cache: Path, reference_rows: int, files: int) -> Workload:
        rows = max(2, reference_rows // self.reference_rows)
        files = min(files, rows)

        def write(folder: Path) -> None:
            rng = np.random.default_rng(1)
            for part, ids in enumerate(np.array_split(np.arange(rows), files)):
                with orc.ORCWriter(folder / f"{part:06}_0", compression="zlib") as writer:
                    for start in range(0, len(ids), self.batch_rows):
                        writer.write(self._batch(ids[start : start + self.batch_rows], rng))

        name = f"{self.table}-{version_of(Path(__file__))}-{rows}-rows-{files}-files"
        return Workload(make_once(cache / name, write), rows)

    def _batch(self, ids: np.ndarray, rng: np.random.Generator) -> pa.Table:
        values = {name: make(rng, len(ids)) for name, (_, make) in self.columns.items()}
        return pa.table({KEY: cids(ids)} | values)


SHAPES = (
    Shape(
        f"{COLUMNS:,} columns",
        "wide",
        dict(zip((f"c{index}" for index in range(1, COLUMNS)), cycle(SMALL_TYPES.items()))),
        reference_rows=10,
        batch_rows=10_000,
    ),
    Shape(
        f"{VALUE_BYTES >> 20} MiB values",
        "large_values",
        {"body": ("LONGBLOB", large_values)},
        reference_rows=20_000,
        batch_rows=1,
    ),
)
