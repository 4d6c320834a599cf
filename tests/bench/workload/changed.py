"""The reference rows a night later: 0.8% updated, 0.1% deleted, and as many inserted."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import orc

from . import KEY, Workload, make_once, version_of
from .make_profiles import cids

UPDATED_ONE_IN = 125
REPLACED_ONE_IN = 1000
"""Rows that are deleted, while one with a new key takes their place in the file."""


@dataclass(frozen=True)
class Changed:
    source: Workload
    upserted: Workload
    """The source, and the rows that it no longer has."""
    written: int
    deleted: int


def make_changed(old: Workload, other: Workload) -> Changed:
    """New values come from `other`, which has the same keys in the same places."""
    updated, replaced = old.rows // UPDATED_ONE_IN, old.rows // REPLACED_ONE_IN

    def write(folder: Path) -> None:
        # Each row's rank in a random order decides its fate.
        ranks = np.random.default_rng(1).permutation(old.rows)
        for old_file, other_file in zip(old.files, other.files, strict=True):
            before, fresh = orc.read_table(old_file), orc.read_table(other_file)
            rank, ranks = np.split(ranks, [len(before)])
            is_replaced, is_changed = rank < replaced, rank < replaced + updated
            new_keys = cids(old.rows + rank[is_replaced]).cast(pa.string())
            inserted = fresh.filter(is_replaced).set_column(0, KEY, new_keys)
            # The place of each row's new self among the three.
            places = np.arange(len(before)) + len(before) * is_changed
            places[is_replaced] = 2 * len(before) + np.arange(len(inserted))
            source = pa.concat_tables([before, fresh, inserted]).take(places)
            upserted = pa.concat_tables([source, before.filter(is_replaced)])
            for name, rows in (("changed", source), ("upserted", upserted)):
                (folder / name).mkdir(exist_ok=True)
                orc.write_table(rows, folder / name / old_file.name, compression="zlib")

    name = f"{old.folder.name}-next-night-{version_of(Path(__file__))}"
    folder = make_once(old.folder.with_name(name), write)
    return Changed(
        source=Workload(folder / "changed", old.rows),
        upserted=Workload(folder / "upserted", old.rows + replaced),
        written=updated + replaced,
        deleted=replaced,
    )
