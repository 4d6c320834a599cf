"""Builds and runs the binary under test."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from . import ROOT, BenchError

MEASURE = Path(__file__).with_name("measure.py")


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
    rows_read: int
    rows_written: int
    retries: int
    plugin_seconds: tuple[float, ...]
    """In each plugin, the reader first, summed over the threads."""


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


def run(binary: Path, job: AnyJob, home: Path) -> Run:
    job_file, environment = prepare(job, home)
    report_file = home / "report.json"
    report_file.unlink(missing_ok=True)
    result = subprocess.run(
        [sys.executable, "-IS", MEASURE, binary, "run", job_file, "--report", report_file],
        env=environment,
        capture_output=True,
        encoding="utf-8",
    )
    if result.returncode:
        raise BenchError(f"rowferry exited with {result.returncode}:\n{result.stderr}")
    seconds, peak_rss = result.stdout.split()
    report = json.loads(report_file.read_bytes())
    return Run(
        float(seconds),
        int(peak_rss),
        report["rows_read"],
        report["rows_written"],
        report["retries"],
        tuple(plugin["seconds"] for plugin in report["plugins"]),
    )
