"""The reference rows, some of them with a value that is too long for its column."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import compute, orc

from . import Workload, make_once

BAD_ONE_IN = 1000
COLUMN, TOO_LONG = "city", "x" * 33


def make_flawed(plain: Workload) -> tuple[Workload, Workload]:
    """Gives the flawed rows, and the good ones among them."""
    folder = plain.folder.with_name(f"{plain.folder.name}-one-in-{BAD_ONE_IN}-bad")
    make_once(folder, lambda made: write_both(plain, made))
    good_rows = plain.rows - plain.rows // BAD_ONE_IN
    return Workload(folder / "flawed", plain.rows), Workload(folder / "good", good_rows)


def write_both(plain: Workload, folder: Path) -> None:
    before = 0
    for file in plain.files:
        rows = orc.read_table(file)
        is_bad = (before + 1 + np.arange(len(rows))) % BAD_ONE_IN == 0
        before += len(rows)
        values = compute.if_else(is_bad, TOO_LONG, rows[COLUMN])
        flawed = rows.set_column(rows.schema.get_field_index(COLUMN), COLUMN, values)
        for name, table in (("flawed", flawed), ("good", rows.filter(pa.array(~is_bad)))):
            (folder / name).mkdir(parents=True, exist_ok=True)
            orc.write_table(table, folder / name / file.name, compression="zlib")
