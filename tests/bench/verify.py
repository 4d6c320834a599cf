"""Compares every value of a MySQL table with the ORC files, using no code of rowferry's."""

import tempfile
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from . import BenchError
from .database import Database
from .workload import KEY, Workload


def verify(database: Database, table: str, workload: Workload, scratch: Path) -> None:
    expected = workload.read()
    count = database.execute(f"SELECT COUNT(*) FROM {table}")
    if count != len(expected):
        raise BenchError(f"{table} has {count:,} rows, and the ORC files {len(expected):,}")

    compare(table, dump(database, table, expected.schema, scratch).sort_by(KEY), expected)


def compare(table: str, actual: pa.Table, expected: pa.Table) -> None:
    """Both are in key order, and of one length."""
    for name in expected.column_names:
        if not actual[name].equals(expected[name]):
            pairs = zip(actual[name].to_pylist(), expected[name].to_pylist(), strict=True)
            wrong = [(row, got, want) for row, (got, want) in enumerate(pairs) if got != want]
            row, got, want = wrong[0]
            raise BenchError(
                f"{table}.{name} is wrong in {len(wrong):,} of {len(actual):,} rows: "
                f"at {KEY} {expected[KEY][row]}, it has {got!r} and the ORC files {want!r}"
            )


def dump(database: Database, table: str, schema: pa.Schema, scratch: Path) -> pa.Table:
    """Has the server write the table out: a Python driver would take minutes to fetch it."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        file = f"{folder}/dump.tsv"
        columns = ", ".join(schema.names)
        database.execute(f"SELECT {columns} FROM {table} INTO OUTFILE %s CHARSET utf8mb4", file)
        return csv.read_csv(
            file,
            csv.ReadOptions(column_names=schema.names),
            csv.ParseOptions(delimiter="\t", quote_char=False),
            csv.ConvertOptions(column_types=schema, null_values=[r"\N"], strings_can_be_null=True),
        )
