"""The MySQL server under test."""

import os
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pymysql

from .. import BenchError

NAME = "bench"
SCHEMA = Path(__file__).parents[1] / "workload/profiles.sql"
SETTLE_SECONDS = 600


class Database:
    def __init__(self, server_url: str) -> None:
        self.url = f"{server_url}/{NAME}"
        self._server = urlsplit(server_url)
        self._admin = self.connect(database=None)
        self.has_binlog = bool(self.execute("SELECT @@log_bin"))

    def connect(self, database: str | None = NAME) -> "pymysql.Connection[Any]":
        return pymysql.connect(
            host=self._server.hostname,
            port=self._server.port or 0,
            user=self._server.username,
            password=self._server.password or "",
            database=database,
            charset="utf8mb4",
            autocommit=True,
            local_infile=True,
            ssl_disabled=True,
        )

    def execute(self, sql: str, *params: object) -> Any:
        """Runs a statement, and gives the first value that it returns, if any."""
        with self._admin.cursor() as cursor:
            cursor.execute(sql, params or None)
            row = cursor.fetchone()
        return row[0] if row else None

    def literal(self, value: object) -> str:
        return str(self._admin.cursor().mogrify("%s", (value,)))

    def reset(self) -> None:
        """Leaves new, empty tables, and no binary log of earlier loads."""
        self.execute(f"DROP DATABASE IF EXISTS {NAME}")
        if self.has_binlog:
            self.execute("RESET BINARY LOGS AND GTIDS")
        self.execute(f"CREATE DATABASE {NAME}")
        self.execute(f"USE {NAME}")
        for statement in SCHEMA.read_text().split(";"):
            if statement.strip():
                self.execute(statement)

    def settle(self) -> None:
        """Waits until all is on disk, so that no load pays for the one before it."""
        deadline = time.monotonic() + SETTLE_SECONDS
        self.execute("SET GLOBAL innodb_max_dirty_pages_pct_lwm = 0")
        self.execute("SET GLOBAL innodb_max_dirty_pages_pct = 0")
        while self._metric("buffer_pool_pages_dirty"):
            if time.monotonic() > deadline:
                raise BenchError(f"MySQL still has dirty pages after {SETTLE_SECONDS} s")
            time.sleep(0.2)
        self.execute("SET GLOBAL innodb_max_dirty_pages_pct = DEFAULT")
        self.execute("SET GLOBAL innodb_max_dirty_pages_pct_lwm = DEFAULT")
        os.sync()

    def deadlocks(self) -> int:
        """How many deadlocks the server has broken since it started."""
        return self._metric("lock_deadlocks")

    def binlog_bytes(self) -> int:
        if not self.has_binlog:
            return 0
        with self._admin.cursor() as cursor:
            cursor.execute("SHOW BINARY LOGS")
            return sum(int(row[1]) for row in cursor.fetchall())

    def primary_key(self, table: str) -> str:
        query = (
            "SELECT column_name FROM information_schema.columns "
            "WHERE table_schema = %s AND table_name = %s AND column_key = 'PRI'"
        )
        return str(self.execute(query, NAME, table))

    def _metric(self, name: str) -> int:
        query = (
            "SELECT count FROM information_schema.innodb_metrics WHERE name = %s AND status = %s"
        )
        return int(self.execute(query, name, "enabled"))
