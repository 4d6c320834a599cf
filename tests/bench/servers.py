"""Throwaway servers, by way of scripts/servers."""

import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from . import ROOT
from .database import Database
from .workload import Workload

SCRIPT = ROOT / "scripts/servers"


@contextmanager
def serve(folder: Path, *args: str) -> Iterator[dict[str, str]]:
    """Runs servers for the length of the block, and gives the variables that they export."""
    try:
        subprocess.check_call([SCRIPT, "start", folder, *args])
        lines = (folder / "env").read_text().splitlines()
        yield dict(shlex.split(line)[1].split("=", 1) for line in lines)
    finally:
        subprocess.check_call([SCRIPT, "stop", folder])


@contextmanager
def mysql(scratch: Path, pool: str) -> Iterator[Database]:
    """MySQL 8.4 as in production: the binary log on, and every commit synced."""
    options = (
        f"--innodb-buffer-pool-size={pool}",
        "--innodb-redo-log-capacity=1G",
        "--innodb-flush-log-at-trx-commit=1",
        "--sync-binlog=1",
        f"--secure-file-priv={scratch}",
    )
    with serve(scratch / "mysql", "mysql-8.4", "--", *options) as env:
        yield Database(env["ROWFERRY_TEST_MYSQL"])


@dataclass
class Hdfs:
    url: str
    shell: str
    uploaded: set[Workload] = field(default_factory=set)

    def locate(self, workload: Workload) -> str:
        """The workload's URL; it is uploaded the first time."""
        url = f"{self.url}/{workload.folder.name}"
        if workload not in self.uploaded:
            subprocess.check_call([self.shell, "-put", workload.folder.as_uri(), url])
            self.uploaded.add(workload)
        return url


@contextmanager
def hdfs(scratch: Path) -> Iterator[Hdfs]:
    with serve(scratch / "hdfs", "hdfs") as env:
        yield Hdfs(env["ROWFERRY_TEST_HDFS"], env["ROWFERRY_TEST_HDFS_SHELL"])
