"""The floor: what MySQL takes to write the rows when its client has nothing left to do.

The rows are decoded, sorted by key and written as LOAD DATA files before the clock starts. Each
connection then sends one contiguous range of keys, a file to a transaction.
"""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pymysql import OperationalError
from pymysql.constants import ER
from pymysql.cursors import Cursor

from .. import BenchError
from ..workload import KEY, Workload
from . import Database

CONNECTIONS = 2
TRANSACTION_ROWS = 10_000
STAGE = "stage"


class Method(StrEnum):
    LOAD = "LOAD DATA"
    REPLACE = "LOAD DATA REPLACE"
    STAGED = "temporary table"
    """LOAD DATA into one, then INSERT ... SELECT ... ON DUPLICATE KEY UPDATE."""


def encode(rows: pa.Table) -> bytes:
    """LOAD DATA's default format. No value in the workload needs escaping."""
    columns = (column.cast(pa.string()).fill_null(r"\N") for column in rows.columns)
    lines = pc.binary_join_element_wise(*columns, "\t").to_pylist()
    return "".join(f"{line}\n" for line in lines).encode()


class Floor:
    def __init__(self, workload: Workload, folder: Path) -> None:
        rows = workload.read()
        self._rows = len(rows)
        self._columns = rows.column_names
        self._ranges: list[list[Path]] = []
        folder.mkdir()
        for index in range(CONNECTIONS):
            first, end = (len(rows) * edge // CONNECTIONS for edge in (index, index + 1))
            files = []
            for start in range(first, end, TRANSACTION_ROWS):
                file = folder / f"{start}.tsv"
                file.write_bytes(encode(rows[start : min(start + TRANSACTION_ROWS, end)]))
                files.append(file)
            self._ranges.append(files)

    def load(self, database: Database, table: str, method: Method = Method.LOAD) -> float:
        """Gives the seconds that it took. Only `LOAD` is for an empty table."""
        start = time.perf_counter()
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            sends = [
                pool.submit(self._send, database, table, method, files) for files in self._ranges
            ]
            affected = sum(send.result() for send in sends)
        seconds = time.perf_counter() - start
        # MySQL counts a row twice if it has changed an old one.
        expected = self._rows if method is Method.LOAD else 2 * self._rows
        if affected != expected:
            raise BenchError(f"the floor ({method}) affected {affected:,} rows, not {expected:,}")
        return seconds

    def _send(self, database: Database, table: str, method: Method, files: list[Path]) -> int:
        columns = ", ".join(self._columns)
        into = f"INTO TABLE {STAGE if method is Method.STAGED else table}"
        replace = "REPLACE" if method is Method.REPLACE else ""
        load = f"LOAD DATA LOCAL INFILE %s {replace} {into} CHARSET utf8mb4 ({columns})"
        updates = ", ".join(f"{name} = {STAGE}.{name}" for name in self._columns if name != KEY)
        merge = f"INSERT INTO {table} ({columns}) TABLE {STAGE} ON DUPLICATE KEY UPDATE {updates}"
        affected = 0
        with database.connect() as connection, connection.cursor() as cursor:
            cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
            if method is Method.STAGED:
                cursor.execute(
                    f"CREATE TEMPORARY TABLE {STAGE} SELECT {columns} FROM {table} LIMIT 0"
                )
            for file in files:
                count = commit(cursor, load, str(file))
                if method is Method.STAGED:
                    count = commit(cursor, merge)
                    cursor.execute(f"TRUNCATE {STAGE}")
                affected += count
        return affected


def commit(cursor: Cursor, sql: str, *params: str) -> int:
    """Runs a statement, again if a deadlock undoes it, and gives the rows that it affected."""
    while True:
        try:
            affected = cursor.execute(sql, params or None)
            break
        except OperationalError as error:
            if error.args[0] != ER.LOCK_DEADLOCK:
                raise
            logging.warning("The floor met a deadlock")
    if cursor.warning_count:
        cursor.execute("SHOW WARNINGS")
        raise BenchError(f"MySQL warned the floor: {cursor.fetchone()}")
    return affected
