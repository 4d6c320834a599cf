"""The reference workload's ORC files, made once and cached."""

import hashlib
import logging
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyarrow import orc

GENERATOR = Path(__file__).with_name("make_profiles.py")
KEY = "cid"


@dataclass(frozen=True)
class Workload:
    folder: Path
    rows: int

    @property
    def files(self) -> list[Path]:
        return sorted(self.folder.iterdir())

    @property
    def schema(self) -> pa.Schema:
        # ORC gives nanoseconds; the workload and its DATETIME column have whole seconds.
        return pa.schema(
            field.with_type(pa.timestamp("s")) if pa.types.is_timestamp(field.type) else field
            for field in orc.ORCFile(self.files[0]).schema
        )

    def stripes(self) -> Iterator[pa.Table]:
        """The rows a stripe at a time, as read by Apache's ORC library, not by rowferry's."""
        schema = self.schema
        for file in map(orc.ORCFile, self.files):
            for stripe in range(file.nstripes):
                yield pa.table(file.read_stripe(stripe)).cast(schema)

    def read(self) -> pa.Table:
        """Every row, in key order."""
        return pa.concat_tables(self.stripes()).sort_by(KEY)


def make_once(folder: Path, write: Callable[[Path], object]) -> Path:
    """Has `write` fill the folder, unless an earlier run did."""
    if not folder.exists():
        logging.info("Making %s", folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that an interrupted run leaves no short workload behind.
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            made = Path(staging, "made")
            made.mkdir()
            write(made)
            made.rename(folder)
    return folder


def version_of(generator: Path) -> str:
    return hashlib.sha256(generator.read_bytes()).hexdigest()[:8]


def make_workload(cache: Path, rows: int, files: int, seed: int) -> Workload:
    files = min(files, rows)

    def generate(folder: Path) -> None:
        subprocess.check_call([sys.executable, GENERATOR, folder, *map(str, (rows, files, seed))])

    name = f"profiles-{version_of(GENERATOR)}-{rows}-rows-{files}-files-seed-{seed}"
    return Workload(make_once(cache / name, generate), rows)
