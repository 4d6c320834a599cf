"""Builds and runs the binary under test."""

import json
import logging
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from . import ROOT, BenchError

MEASURE = Path(__file__).with_name("measure.py")
PROGRESS_LINE = re.compile(r"(reading|writing) ([\d,]+) .*rows/s")


class AnyJob(Protocol):
    def toml(self) -> str: ...


@dataclass(frozen=True)
class Job:
    path: str
    url: str
    table: str
    mode: str
    settings: dict[str, str]
    """Keys of `[settings]`, with their values in TOML."""
    reader: str = "orc"
    transformers: tuple[str, ...] = ()
    """The keys of each `[[transformer]]`."""

    def toml(self) -> str:
        def quote(text: str) -> str:
            return json.dumps(text, ensure_ascii=False)

        lines = (
            "[reader]",
            f"plugin = {quote(self.reader)}",
            *(["snapshot = 'all'"] if self.reader == "hive" else []),
            f"path = {quote(self.path)}",
            *(f"[[transformer]]\n{keys}" for keys in self.transformers),
            "[writer]",
            'plugin = "mysql"',
            f"url = {quote(self.url)}",
            f"table = {quote(self.table)}",
            f"mode = {quote(self.mode)}",
            "[settings]",
            *(f"{key} = {value}" for key, value in self.settings.items()),
        )
        return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class Run:
    seconds: float
    """From the start of the process to its exit."""
    peak_rss: int
    report: dict[str, Any]
    progress: tuple[tuple[float, int], ...]
    """Seconds since the start, and the rows committed by then."""

    def describe(self) -> str:
        phases = ", ".join(f"{name} {time:.1f}" for name, time in self.report["phases"].items())
        return f"{self.seconds:.2f} s ({phases}), {self.peak_rss / 2**20:.0f} MiB"


def build() -> Path:
    command = ["cargo", "build", "--release", "--locked", "--package", "rowferry"]
    subprocess.check_call(command, cwd=ROOT)
    # A notice only: the benchmark times the binary as users get it.
    subprocess.call([ROOT / "scripts/plugins", "--check"])
    return Path(os.environ["CARGO_TARGET_DIR"], "release/rowferry")


def build_plugin(name: str, folder: Path) -> Path:
    subprocess.check_call([ROOT / "scripts/plugins", "--out", folder, name])
    return folder / f"{name}.wasm"


def prepare(job: AnyJob, home: Path) -> tuple[Path, dict[str, str]]:
    """Gives the job's file, and variables that make `home` stand in for the user's folders."""
    home.mkdir(exist_ok=True)
    job_file, site_file = home / "job.toml", home / "config.toml"
    job_file.write_text(job.toml(), encoding="utf-8")
    site_file.touch()
    return job_file, os.environ | {
        "ROWFERRY_CONFIG": str(site_file),
        "XDG_CACHE_HOME": str(home / "cache"),
        "XDG_STATE_HOME": str(home / "state"),
    }


def preview(binary: Path, job: Job, home: Path) -> bytes:
    """All of a job's rows, as JSON lines."""
    job_file, environment = prepare(job, home)
    options = ("--limit", "0", "--format", "jsonl")
    return subprocess.check_output([binary, "preview", job_file, *options], env=environment)


def plan(binary: Path, job: Job, home: Path) -> Path:
    job_file, environment = prepare(job, home)
    plan_file = home / "plan.json"
    subprocess.check_call([binary, "plan", job_file, "--out", plan_file], env=environment)
    return plan_file


def run(binary: Path, job: AnyJob, home: Path, *options: str | Path, verb: str = "run") -> Run:
    job_file, environment = prepare(job, home)
    report_file = home / "report.json"
    report_file.unlink(missing_ok=True)
    command = (binary, verb, job_file, "--report", report_file, *options)
    log, progress = [], []
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-IS", MEASURE, *command],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        assert process.stdout and process.stderr
        try:
            for line in process.stderr:
                if not (step := PROGRESS_LINE.match(line)):
                    log.append(line)
                    continue
                seconds = time.perf_counter() - start
                logging.info("    at %.0f s, %s", seconds, line.rstrip())
                if step[1] == "writing":
                    progress.append((seconds, int(step[2].replace(",", ""))))
        except BaseException:
            process.terminate()
            raise
        measures = process.stdout.read().split()
    if process.returncode:
        raise BenchError(f"rowferry exited with {process.returncode}:\n{''.join(log)}")
    report = json.loads(report_file.read_bytes())
    return Run(float(measures[0]), int(measures[1]), report, tuple(progress))
