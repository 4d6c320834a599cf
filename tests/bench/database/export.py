"""MySQL to Parquet, and its floor: the `mysql` client streaming the same rows to nowhere."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import parquet

from .. import BenchError
from ..workload import KEY, Workload
from . import NAME, Database
from .verify import compare, dump


@dataclass(frozen=True)
class Export:
    database: Database
    table: str
    folder: Path
    settings: dict[str, str]

    def toml(self) -> str:
        lines = (
            "[reader]",
            'plugin = "mysql"',
            f"url = {json.dumps(self.database.url)}",
            f"table = {json.dumps(self.table)}",
            "[writer]",
            'plugin = "parquet"',
            f"path = {json.dumps(str(self.folder), ensure_ascii=False)}",
            "[settings]",
            *(f"{key} = {value}" for key, value in self.settings.items()),
        )
        return "\n".join(lines) + "\n"

    def floor(self) -> float:
        """The client's seconds. Like rowferry, it uses TLS where the server offers it."""
        server = urlsplit(self.database.url)
        client = Path(os.environ["ROWFERRY_DEV_CACHE"], "tools/mysql-8.4/bin/mysql")
        account = (f"--host={server.hostname}", f"--port={server.port}", f"-u{server.username}")
        options = ("--default-character-set=utf8mb4", "--quick", "--batch")
        query = f"--execute=SELECT * FROM {NAME}.{self.table}"
        start = time.perf_counter()
        subprocess.check_call(
            [client, "--no-defaults", *account, *options, query],
            stdout=subprocess.DEVNULL,
            env=os.environ | {"MYSQL_PWD": server.password or ""},
        )
        return time.perf_counter() - start

    def expected(self, workload: Workload, scratch: Path) -> pa.Table:
        """The workload's rows in key order, with the ids that the table gave them, if any."""
        rows = workload.read()
        if not self.database.execute(f"SHOW COLUMNS FROM {self.table} LIKE 'id'"):
            return rows
        schema = pa.schema([("id", pa.int64()), rows.schema.field(KEY)])
        ids = dump(self.database, self.table, schema, scratch).sort_by(KEY)["id"]
        return rows.add_column(0, "id", ids)

    def verify(self, expected: pa.Table) -> None:
        """Compares every value of the files, as pyarrow reads them."""
        files = sorted(path for path in self.folder.iterdir() if path.name[0] not in "._")
        actual = pa.concat_tables(parquet.read_table(file) for file in files)
        if (actual.column_names, len(actual)) != (expected.column_names, len(expected)):
            raise BenchError(f"{self.folder} has {len(actual):,} rows of {actual.column_names}")
        compare(self.folder.name, actual.cast(expected.schema).sort_by(KEY), expected)
