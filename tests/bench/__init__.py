"""The benchmark: rowferry on the reference workload, beside the fastest MySQL can load it.

`scripts/bench` runs it. `scenarios` says what is timed, `harness` how, `database.floor` what
rowferry is compared with, and `database.verify` how each load is checked.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class BenchError(Exception):
    """A failure that makes the timings worthless."""
