"""The floor: what MySQL takes to load the rows when its client has nothing left to do.

The rows are decoded, sorted by key and written as LOAD DATA files before the clock starts. Each
connection then sends one contiguous range of keys, a file to a transaction.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from . import BenchError
from .database import Database
from .workload import Workload

CONNECTIONS = 2
TRANSACTION_ROWS = 10_000


def encode(rows: pa.Table) -> bytes:
    """LOAD DATA's default format. No value in the workload needs escaping."""
    columns = (column.cast(pa.string()).fill_null(r"\N") for column in rows.columns)
    lines = pc.binary_join_element_wise(*columns, "\t").to_pylist()
    return "".join(f"{line}\n" for line in lines).encode()


class Floor:
    def __init__(self, workload: Workload, folder: Path) -> None:
        rows = workload.read()
        self._rows = len(rows)
        self._columns = ", ".join(rows.column_names)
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

    def load(self, database: Database, table: str) -> float:
        """Fills an empty table, and gives the seconds that it took."""
        start = time.perf_counter()
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            loaded = sum(pool.map(lambda files: self._send(database, table, files), self._ranges))
        seconds = time.perf_counter() - start
        if loaded != self._rows:
            raise BenchError(f"the floor loaded {loaded:,} of {self._rows:,} rows")
        return seconds

    def _send(self, database: Database, table: str, files: list[Path]) -> int:
        load = f"LOAD DATA LOCAL INFILE %s INTO TABLE {table} CHARSET utf8mb4 ({self._columns})"
        loaded = 0
        with database.connect() as connection, connection.cursor() as cursor:
            cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
            for file in files:
                loaded += cursor.execute(load, (str(file),))
                if cursor.warning_count:
                    cursor.execute("SHOW WARNINGS")
                    raise BenchError(f"MySQL warned about {file}: {cursor.fetchone()}")
        return loaded
