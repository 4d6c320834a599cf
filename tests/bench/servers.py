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
def mysql(scratch: Path, pool: str, has_binlog: bool) -> Iterator[Database]:
    """MySQL 8.4 as in production: every commit synced, and the binary log too if there is one."""
    options = (
        f"--innodb-buffer-pool-size={pool}",
        "--innodb-redo-log-capacity=1G",
        "--innodb-flush-log-at-trx-commit=1",
        "--sync-binlog=1",
        f"--secure-file-priv={scratch}",
        *(() if has_binlog else ("--skip-log-bin",)),
    )
    with serve(scratch / "mysql", "mysql-8.4", "--", *options) as env:
        yield Database(env["ROWFERRY_TEST_MYSQL"])


class LocalDisk:
    """Stands in for `Hdfs`."""

    def locate(self, workload: Workload) -> str:
        return str(workload.folder)

    def release(self, workload: Workload) -> None:
        """There is no copy to delete."""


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

    def release(self, workload: Workload) -> None:
        """Deletes the uploaded copy."""
        remove = [self.shell, "-rm", "-r", "-skipTrash", self.locate(workload)]
        subprocess.check_call(remove, stdout=subprocess.DEVNULL)
        self.uploaded.remove(workload)


@contextmanager
def hdfs(scratch: Path) -> Iterator[Hdfs]:
    with serve(scratch / "hdfs", "hdfs") as env:
        yield Hdfs(env["ROWFERRY_TEST_HDFS"], env["ROWFERRY_TEST_HDFS_SHELL"])
