"""Times rowferry on the reference workload, beside MySQL loading ready-made, sorted files.

Every value that rowferry writes is checked. Prints a Markdown table: times are medians, memory is
the highest of the runs, and deadlocks (as the server counts them) and retries are totals.
"""

import argparse
import logging
import os
import signal
import subprocess
import sys
import tempfile
import tomllib
from contextlib import ExitStack
from pathlib import Path

from . import BenchError, rowferry, servers
from .results import Result, markdown
from .scenarios import Bench, Target
from .workload import Workload

SCENARIOS = {
    "first-load": Bench.first_load,
    "refresh": Bench.refresh,
    "safeguards": Bench.safeguards,
    "export": Bench.export,
    "startup": Bench.startup,
    "reading": Bench.reading,
    "plugins": Bench.plugins,
}
TABLES = ["profiles", "profiles_by_cid"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def setting(line: str) -> tuple[str, str]:
    try:
        tomllib.loads(line)
    except tomllib.TOMLDecodeError as error:
        raise argparse.ArgumentTypeError(f"not a line of TOML: {error}") from error
    key, value = line.split("=", 1)
    return key.strip(), value.strip()


def executable(text: str) -> Path:
    path = Path(text).absolute()
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return path


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS), help="default: all")
    add("--tables", nargs="+", choices=TABLES, default=TABLES, help="default: both")
    add("--pools", nargs="+", default=["64M", "2G"], help="buffer pool sizes; default: 64M 2G")
    add("--rows", type=positive, default=1_000_000, help="default: %(default)s")
    add("--files", type=positive, default=12, help="ORC files; default: %(default)s")
    add("--repeat", type=positive, default=1, help="runs of each case; default: %(default)s")
    add("--local", action="store_true", help="read from a local folder, not from HDFS")
    add("--binary", type=executable, help="time this rowferry, and build none")
    add(
        "--setting",
        type=setting,
        action="append",
        default=[],
        metavar="LINE",
        help="a line for [settings], such as 'memory = \"256MiB\"'; may be repeated",
    )
    return parser.parse_args()


def local_path(workload: Workload) -> str:
    return str(workload.folder)


def run_scenarios(args: argparse.Namespace, stack: ExitStack) -> list[Result]:
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rowferry.")))
    bench = Bench(
        binary=args.binary or rowferry.build(),
        rows=args.rows,
        files=args.files,
        repeat=args.repeat,
        settings=dict(args.setting),
        cache=Path(os.environ["ROWFERRY_DEV_CACHE"], "workloads"),
        scratch=scratch,
        locate=local_path if args.local else stack.enter_context(servers.hdfs(scratch)).locate,
    )
    results: list[Result] = []
    for pool in args.pools:
        logging.info("Starting MySQL with a buffer pool of %s", pool)
        with servers.mysql(scratch, pool) as database:
            for scenario in args.scenarios:
                tables = args.tables
                if scenario in ("startup", "reading", "plugins"):
                    # These take as long in any table and any pool.
                    tables = tables[:1] if pool == args.pools[0] else []
                for table in tables:
                    results += SCENARIOS[scenario](bench, Target(database, pool, table))
    return results


def main() -> None:
    args = parse_args()
    logging.basicConfig(format="==> %(message)s", level=logging.INFO)
    # Exiting unwinds, which stops the servers.
    for stop in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        with ExitStack() as stack:
            results = run_scenarios(args, stack)
    except (BenchError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
    print(markdown(results))


if __name__ == "__main__":
    main()
