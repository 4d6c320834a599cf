"""A sum of 64-bit hashes, one for each row over all its values, so that order does not count."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

WORD = 8
MASKS = np.array([(1 << 8 * size) - 1 for size in range(WORD + 1)], np.uint64)
"""For the first so many bytes of a word."""
LONG_BYTES = 64
"""Longer values are hashed one by one, and the others a word of each at a time."""
BATCH_ROWS = 32_768
"""Few enough for numpy's temporaries to stay in the processor's cache."""


class Fingerprint(NamedTuple):
    rows: int
    total: int


def fingerprint(tables: Iterable[pa.Table]) -> Fingerprint:
    rows = total = 0
    for table in tables:
        for batch in table.to_batches(BATCH_ROWS):
            hashes = np.ones(len(batch), np.uint64)
            for column in batch.columns if len(batch) else ():
                hashes = absorb(hashes, column)
            rows += len(batch)
            total += int(hashes.sum())
    return Fingerprint(rows, total % 2**64)


def mix(words: np.ndarray) -> np.ndarray:
    """The finalizer of SplitMix64: a bijection in which each bit moves all the others."""
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(words ^ words >> 31)


def absorb(hashes: np.ndarray, column: pa.Array) -> np.ndarray:
    """Mixes each value's length and bytes into its row's hash. NULL has the length -1."""
    data, edges = bytes_of(column)
    starts = edges[:-1]
    lengths = np.where(column.is_null().to_numpy(zero_copy_only=False), -1, np.diff(edges))
    hashes = mix(hashes ^ lengths.view(np.uint64))

    for row in np.flatnonzero(lengths > LONG_BYTES):
        digest = hashlib.sha256(data[edges[row] : edges[row + 1]].data).digest()
        hashes[row] ^= np.frombuffer(digest, np.uint64)[0]
        lengths[row] = 0
    word_at = np.ndarray(len(data) - WORD + 1, "<u8", data, strides=(1,))
    for offset in range(0, lengths.max(), WORD):
        left = lengths - offset
        words = word_at[starts + offset] & MASKS[left.clip(0, WORD)]
        hashes = np.where(left > 0, mix(hashes ^ words), hashes)
    return hashes


def bytes_of(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The values end to end, padded so that no word is read past them, and the edges between."""
    first, count = column.offset, len(column) + 1
    if column.type in (pa.string(), pa.binary()):
        edges = np.frombuffer(column.buffers()[1], np.int32)[first : first + count].astype(np.int64)
    else:
        edges = np.arange(first, first + count) * column.type.byte_width
    data = np.frombuffer(column.buffers()[-1] or b"", np.uint8)[edges[0] : edges[-1]]
    return np.concatenate([data, np.zeros(LONG_BYTES, np.uint8)]), edges - edges[0]
