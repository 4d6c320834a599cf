"""Timings, and the Markdown tables that show them."""

from dataclasses import dataclass, field
from statistics import median

from .rowferry import Run

TEXT_HEADINGS = ("Scenario", "Table", "Pool", "Floor method", "Binary log")
MIB = 2**20


@dataclass
class Result:
    """The repeats of one case: median times, the highest memory, and total counts."""

    scenario: str
    """Cases that agree up to the first comma share a table."""
    table: str
    pool: str
    rows: int
    runs: list[Run] = field(default_factory=list)
    floor_seconds: list[float] = field(default_factory=list)
    deadlocks: int = 0
    """As the server counted them."""
    binlog_bytes: list[int] = field(default_factory=list)
    figures: dict[str, str] = field(default_factory=dict)
    """The scenario's own columns."""

    @property
    def seconds(self) -> float:
        return median(run.seconds for run in self.runs)

    @property
    def rate(self) -> float:
        return self.rows / self.seconds

    @property
    def peak_rss(self) -> int:
        return max(run.peak_rss for run in self.runs)

    def reported(self, name: str) -> float:
        """The median of a field of the runs' reports."""
        return float(median(run.report[name] for run in self.runs))

    def cells(self) -> dict[str, str]:
        cells = {
            "Scenario": self.scenario,
            "Table": self.table,
            "Pool": self.pool,
            "Rows": f"{self.rows:,}",
            "Runs": str(len(self.runs)),
            "Seconds": f"{self.seconds:.2f}",
            "Rows/s": f"{self.rate:,.{0 if self.rate >= 100 else 1}f}",
        }
        if self.floor_seconds:
            floor = median(self.floor_seconds)
            cells["Floor seconds"] = f"{floor:.2f}"
            cells["Floor rows/s"] = f"{self.rows / floor:,.0f}"
            cells["Ratio to floor"] = f"{self.seconds / floor:.2f}"
        cells["Peak RSS (MiB)"] = f"{self.peak_rss / MIB:.0f}"
        cells |= self.figures
        cells["Deadlocks"] = str(self.deadlocks)
        cells["Retries"] = str(sum(run.report["retries"] for run in self.runs))
        return {heading: cell for heading, cell in cells.items() if cell}

    def describe(self) -> str:
        return "; ".join(f"{heading}: {cell}" for heading, cell in self.cells().items())


def markdown(results: list[Result]) -> str:
    groups: dict[str, list[dict[str, str]]] = {}
    for result in results:
        groups.setdefault(result.scenario.partition(",")[0], []).append(result.cells())
    return "\n\n".join(map(table, groups.values()))


def table(rows: list[dict[str, str]]) -> str:
    columns = []
    for heading in dict.fromkeys(heading for row in rows for heading in row):
        cells = [row.get(heading, "") for row in rows]
        width = max(map(len, (heading, *cells)))
        pad, end = (str.ljust, "-") if heading in TEXT_HEADINGS else (str.rjust, ":")
        rule = end.rjust(width, "-")
        columns.append([pad(cell, width) for cell in (heading, rule, *cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
