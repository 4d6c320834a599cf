"""Timings, and the Markdown table that shows them."""

from dataclasses import dataclass, field
from statistics import median

from .rowferry import Run

TEXT_HEADINGS = ("Scenario", "Table", "Pool")
NUMBER_HEADINGS = (
    "Rows",
    "Runs",
    "Seconds",
    "Rows/s",
    "Floor seconds",
    "Floor rows/s",
    "Ratio to floor",
    "Peak RSS (MiB)",
    "Deadlocks",
    "Retries",
)


@dataclass
class Result:
    """The repeats of one case: median times, the highest memory, and total counts."""

    scenario: str
    table: str
    pool: str
    rows: int
    runs: list[Run] = field(default_factory=list)
    floor_seconds: list[float] = field(default_factory=list)
    deadlocks: int = 0
    """As the server counted them."""

    def cells(self) -> tuple[str, ...]:
        seconds = median(run.seconds for run in self.runs)
        comparison = ("", "", "")
        if self.floor_seconds:
            floor = median(self.floor_seconds)
            comparison = (f"{floor:.2f}", f"{self.rows / floor:,.0f}", f"{seconds / floor:.2f}")
        return (
            self.scenario,
            self.table,
            self.pool,
            f"{self.rows:,}",
            str(len(self.runs)),
            f"{seconds:.2f}",
            f"{self.rows / seconds:,.0f}",
            *comparison,
            f"{max(run.peak_rss for run in self.runs) / 2**20:.0f}",
            str(self.deadlocks),
            str(sum(run.retries for run in self.runs)),
        )


def markdown(results: list[Result]) -> str:
    rows = [TEXT_HEADINGS + NUMBER_HEADINGS, *(result.cells() for result in results)]
    columns = []
    for heading, *cells in zip(*rows, strict=True):
        width = max(map(len, (heading, *cells)))
        pad, end = (str.ljust, "-") if heading in TEXT_HEADINGS else (str.rjust, ":")
        rule = end.rjust(width, "-")
        columns.append([pad(cell, width) for cell in (heading, rule, *cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
