"""Compares every value of a MySQL table with the ORC files, using no code of rowferry's."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from .. import BenchError
from ..workload import KEY, Workload
from . import Database
from .fingerprint import Fingerprint, fingerprint

CHUNK_BYTES = 32 << 20
"""The table is dumped in chunks of the rows that take about so much of the ORC files."""
MAX_COMPARED_BYTES = 256 << 20
"""Up to this size of the ORC files, a difference is tracked down, with all rows in memory."""
MAX_LINE_BYTES = 32 << 20


def verify(database: Database, table: str, workload: Workload, scratch: Path) -> None:
    """Needs no more memory for a large table than for a small one."""
    size = sum(file.stat().st_size for file in workload.files)
    chunk_rows = max(1, workload.rows * CHUNK_BYTES // size)
    with ThreadPoolExecutor() as pool:
        of_files = pool.submit(fingerprint_of, workload)
        dumped = chunks(database, table, workload.schema, chunk_rows, scratch)
        actual, expected = fingerprint(one_ahead(dumped, pool)), of_files.result()
    if actual.rows != expected.rows:
        raise BenchError(f"{table} has {actual.rows:,} rows, and the ORC files {expected.rows:,}")
    if actual != expected:
        if size <= MAX_COMPARED_BYTES:
            rows = dump(database, table, workload.schema, scratch)
            compare(table, rows.sort_by(KEY), workload.read())
        raise BenchError(f"{table} has other values than the ORC files")


def one_ahead(tables: Iterator[pa.Table], pool: ThreadPoolExecutor) -> Iterator[pa.Table]:
    """Lets the server dump the next while the last is hashed."""

    def fetch() -> pa.Table | None:
        return next(tables, None)

    coming = pool.submit(fetch)
    while (table := coming.result()) is not None:
        coming = pool.submit(fetch)
        yield table


@cache
def fingerprint_of(workload: Workload) -> Fingerprint:
    return fingerprint(workload.stripes())


def chunks(
    database: Database, table: str, schema: pa.Schema, rows: int, scratch: Path
) -> Iterator[pa.Table]:
    """The whole table, along its primary key."""
    key = database.primary_key(table)
    with_key = schema if key in schema.names else schema.append(pa.field(key, pa.int64()))
    after = ""
    while chunk := dump(database, table, with_key, scratch, f"{after} ORDER BY {key} LIMIT {rows}"):
        yield chunk.select(schema.names)
        after = f"WHERE {key} > {database.literal(chunk[key][-1].as_py())}"


def compare(table: str, actual: pa.Table, expected: pa.Table) -> None:
    """Both are in key order, and of one length."""
    for name in expected.column_names:
        if not actual[name].equals(expected[name]):
            pairs = zip(actual[name].to_pylist(), expected[name].to_pylist(), strict=True)
            wrong = [(row, got, want) for row, (got, want) in enumerate(pairs) if got != want]
            row, got, want = wrong[0]
            raise BenchError(
                f"{table}.{name} is wrong in {len(wrong):,} of {len(actual):,} rows: "
                f"at {KEY} {expected[KEY][row]}, it has {got!r:.80} and the ORC files {want!r:.80}"
            )


def dump(
    database: Database, table: str, schema: pa.Schema, scratch: Path, clauses: str = ""
) -> pa.Table:
    """Has the server write the table out: a Python driver would take minutes to fetch it."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        file = Path(folder, "dump.tsv")
        columns = ", ".join(schema.names)
        into = f"INTO OUTFILE {database.literal(str(file))} CHARSET utf8mb4"
        database.execute(f"SELECT {columns} FROM {table} {clauses} {into}")
        if not file.stat().st_size:
            return schema.empty_table()
        return csv.read_csv(
            file,
            csv.ReadOptions(column_names=schema.names, block_size=MAX_LINE_BYTES),
            csv.ParseOptions(delimiter="\t", quote_char=False),
            csv.ConvertOptions(column_types=schema, null_values=[r"\N"], strings_can_be_null=True),
        )
