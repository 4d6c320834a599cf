"""The reference rows as a transactional table in Hive 3's layout: a base, then some changes."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import orc

from . import Workload, make_once

WRITES = 10
"""The changes come in so many writes, after the base's write 1. Every other one is an UPDATE."""
INSERT, DELETE = 0, 2
UPDATED_COLUMN = "user_id"


def write_events(
    folder: Path, bucket: int, operation: int, ids: np.ndarray, write: int, rows: pa.Table
) -> None:
    """Inserts get their keys from `write`; deletes point at the base's rows with these `ids`."""
    count = len(ids)
    is_delete = operation == DELETE
    row = rows.to_struct_array().combine_chunks()
    events = {
        "operation": np.full(count, operation, np.int32),
        "originalTransaction": np.full(count, 1 if is_delete else write, np.int64),
        "bucket": np.full(count, 1 << 29 | bucket << 16, np.int32),
        "rowId": ids,
        "currentTransaction": np.full(count, write, np.int64),
        "row": pa.nulls(count, row.type) if is_delete else row,
    }
    folder.mkdir(exist_ok=True, parents=True)
    orc.write_table(pa.table(events), folder / f"bucket_{bucket:05}", compression="zlib")


def changing_writes(rows: int, bucket: int, percent: int) -> np.ndarray:
    """For each row of a bucket, the write that deletes or updates it, or 0."""
    rng = np.random.default_rng(bucket)
    return np.where(rng.random(rows) < percent / 100, rng.integers(2, 2 + WRITES, rows), 0)


def is_update(write: np.ndarray) -> np.ndarray:
    return np.asarray(write % 2 == 1)


def with_update(rows: pa.Table, writes: np.ndarray) -> pa.Table:
    """An UPDATE sets the column to minus its write's id."""
    values = np.where(is_update(writes), -writes, rows[UPDATED_COLUMN].to_numpy())
    position = rows.schema.get_field_index(UPDATED_COLUMN)
    return rows.set_column(position, UPDATED_COLUMN, pa.array(values))


def make_transactional(plain: Workload, percent: int) -> Workload:
    folder = plain.folder.with_name(f"{plain.folder.name}-changed-{percent}-percent")

    def write(table: Path) -> None:
        for bucket, file in enumerate(plain.files):
            write_bucket(table, bucket, orc.read_table(file), percent)

    return Workload(make_once(folder, write), plain.rows)


def write_bucket(table: Path, bucket: int, rows: pa.Table, percent: int) -> None:
    write_events(table / "base_0000001", bucket, INSERT, np.arange(len(rows)), 1, rows)
    writes = changing_writes(len(rows), bucket, percent)
    updated = with_update(rows, writes)
    for write in np.unique(writes[writes > 0]):
        ids, name = np.flatnonzero(writes == write), f"delta_{write:07}_{write:07}_0000"
        write_events(table / f"delete_{name}", bucket, DELETE, ids, write, rows.slice(0, 1))
        if is_update(write):
            new_rows = updated.take(ids)
            write_events(table / name, bucket, INSERT, np.arange(len(ids)), write, new_rows)


def expected_rows(plain: Workload, percent: int, key: str) -> pa.Table:
    """The key and the updated column of the live rows, in key order."""
    parts = []
    for bucket, file in enumerate(plain.files):
        rows = orc.read_table(file, columns=[key, UPDATED_COLUMN])
        writes = changing_writes(len(rows), bucket, percent)
        parts.append(with_update(rows, writes).filter(pa.array((writes == 0) | is_update(writes))))
    return pa.concat_tables(parts).sort_by(key)
