"""Times rowferry on the reference workload, beside MySQL loading ready-made, sorted files.

Every value that rowferry writes is checked. Prints Markdown tables, also after a failure: times are
medians, memory is the highest of the runs, and deadlocks (as the server counts them) and retries
are totals. Scenarios that hardly depend on the table or the pool use only the first one named.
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
from .harness import Bench, Target
from .results import Result, markdown
from .scenarios import DEFAULT_SCENARIOS, SCENARIOS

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


def output_file(text: str) -> Path:
    path = Path(text).absolute()
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write {text}")
    return path


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add(
        "--scenarios",
        nargs="+",
        choices=SCENARIOS,
        default=DEFAULT_SCENARIOS,
        help="default: all but full-size",
    )
    add("--tables", nargs="+", choices=TABLES, default=TABLES, help="default: both")
    add("--pools", nargs="+", default=["64M", "2G"], help="buffer pool sizes; default: 64M 2G")
    add("--rows", type=positive, default=1_000_000, help="default: %(default)s")
    add("--full-rows", type=positive, default=77_000_000, help="of full-size; default: %(default)s")
    add("--chart", type=output_file, help="an SVG file for the rate of full-size over time")
    add("--no-binlog", action="store_true", help="turn the binary log off, to save disk")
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
    args = parser.parse_args()
    if "full-size" in args.scenarios and not args.chart:
        parser.error("full-size needs --chart")
    return args


def run_scenarios(args: argparse.Namespace, stack: ExitStack, results: list[Result]) -> None:
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rowferry.")))
    bench = Bench(
        binary=args.binary or rowferry.build(),
        rows=args.rows,
        full_rows=args.full_rows,
        chart=args.chart,
        files=args.files,
        repeat=args.repeat,
        settings=dict(args.setting),
        cache=Path(os.environ["ROWFERRY_DEV_CACHE"], "workloads"),
        scratch=scratch,
        storage=servers.LocalDisk() if args.local else stack.enter_context(servers.hdfs(scratch)),
    )
    for pool in args.pools:
        scenarios = [SCENARIOS[name] for name in args.scenarios]
        scenarios = [each for each in scenarios if each.in_every_pool or pool == args.pools[0]]
        if not scenarios:
            continue
        logging.info("Starting MySQL with a buffer pool of %s", pool)
        with servers.mysql(scratch, pool, has_binlog=not args.no_binlog) as database:
            for scenario in scenarios:
                for table in args.tables if scenario.in_every_table else args.tables[:1]:
                    for result in scenario.run(bench, Target(database, pool, table)):
                        logging.info("%s", result.describe())
                        results.append(result)


def main() -> None:
    args = parse_args()
    logging.basicConfig(format="==> %(message)s", level=logging.INFO)
    # Exiting unwinds, which stops the servers.
    for stop in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    results: list[Result] = []
    try:
        with ExitStack() as stack:
            run_scenarios(args, stack, results)
    except (BenchError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
    finally:
        print(markdown(results))


if __name__ == "__main__":
    main()
