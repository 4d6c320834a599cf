"""Draws a run's rate over time, as SVG."""

import math
from itertools import pairwise

from .rowferry import Run

WIDTH, HEIGHT = 720, 280
LEFT, RIGHT, TOP, BOTTOM = 64, WIDTH - 24, 56, HEIGHT - 44
"""The edges of the plot."""
INK, FAINT, BAND, LINE = "#57606a", "#d8dee4", "#f0f3f6", "#0969da"
MAX_TICKS = 6
MINUTES_FROM_SECONDS = 300


def ticks(highest: float) -> list[float]:
    """Round numbers from 0, the last of which is no less than `highest`."""
    power = 10.0 ** math.floor(math.log10(highest / MAX_TICKS))
    step = next(power * m for m in (1, 2, 5, 10) if power * m * MAX_TICKS >= highest)
    return [step * index for index in range(math.ceil(highest / step) + 1)]


def text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{more}>{words}</text>'


def rate_chart(run: Run, title: str) -> str:
    """One step between each two progress lines, from the first row written to the last."""
    phases, rows = run.report["phases"], run.report["rows_written"]
    first = phases["planning"] + phases["reading"]
    last = first + phases["writing"]
    # Over a very short step, one commit more or less would make a spike.
    between = [sample for sample in run.progress if first + 2 < sample[0] < last - 2]
    samples = [(first, 0), *between, (last, rows)]
    steps = [(t0, t1, (n1 - n0) / (t1 - t0)) for (t0, n0), (t1, n1) in pairwise(samples)]

    unit, unit_name = (60, "minutes") if run.seconds >= MINUTES_FROM_SECONDS else (1, "seconds")
    rates = ticks(max(rate for _, _, rate in steps))
    times = [tick for tick in ticks(run.seconds / unit) if tick * unit <= run.seconds]

    def x(seconds: float) -> float:
        return LEFT + (RIGHT - LEFT) * seconds / run.seconds

    def y(rate: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * rate / rates[-1]

    outline = "".join(f"V{y(rate):.1f}H{x(end):.1f}" for _, end, rate in steps)
    legend = (
        f"Rows committed a second: {rows / run.seconds:,.0f} over the whole run. "
        "Grey is reading and sorting."
    )
    elements = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" '
        f'font-family="sans-serif" font-size="12" fill="{INK}" role="img">',
        f"<title>{title}</title>",
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        text(LEFT, 22, title, "start", ' font-size="14" font-weight="bold"'),
        text(LEFT, 40, legend, "start"),
        f'<path d="M{LEFT} {TOP}H{x(first):.1f}V{BOTTOM}H{LEFT}z" fill="{BAND}"/>',
        *(f'<path d="M{LEFT} {y(rate):.1f}H{RIGHT}" stroke="{FAINT}"/>' for rate in rates),
        *(text(LEFT - 8, y(rate) + 4, f"{rate:,g}", "end") for rate in rates),
        *(text(x(time * unit), BOTTOM + 18, f"{time:g}") for time in times),
        text((LEFT + RIGHT) / 2, BOTTOM + 36, unit_name),
        f'<path d="M{x(first):.1f} {BOTTOM}{outline}V{BOTTOM}" fill="{LINE}" fill-opacity="0.1" '
        f'stroke="{LINE}" stroke-width="1.5"/>',
        "</svg>",
    )
    return "\n".join(elements) + "\n"
