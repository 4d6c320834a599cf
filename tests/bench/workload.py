"""The reference workload's ORC files, made once and cached."""

import hashlib
import logging
import subprocess
import sys
import tempfile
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

    def read(self) -> pa.Table:
        """Every row in key order, as read by Apache's ORC library, not by rowferry's."""
        files = sorted(self.folder.iterdir())
        table = pa.concat_tables(orc.read_table(file) for file in files)
        # ORC gives nanoseconds; the workload and its DATETIME column have whole seconds.
        fields = (
            field.with_type(pa.timestamp("s")) if pa.types.is_timestamp(field.type) else field
            for field in table.schema
        )
        return table.cast(pa.schema(fields)).sort_by(KEY)


def make_workload(cache: Path, rows: int, files: int, seed: int) -> Workload:
    version = hashlib.sha256(GENERATOR.read_bytes()).hexdigest()[:8]
    files = min(files, rows)
    folder = cache / f"profiles-{version}-{rows}-rows-{files}-files-seed-{seed}"
    if not folder.exists():
        logging.info("Making %s", folder)
        cache.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that an interrupted run leaves no short workload behind.
        with tempfile.TemporaryDirectory(dir=cache) as staging:
            made = Path(staging, "orc")
            subprocess.check_call([sys.executable, GENERATOR, made, *map(str, (rows, files, seed))])
            made.rename(folder)
    return Workload(folder, rows)
