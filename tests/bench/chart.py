"""Draws the figures of bench.json as an SVG dot plot, on standard output."""

import argparse
import json
import math
from collections.abc import Iterator
from html import escape
from pathlib import Path

from tests.bench.report import FUSEWIRE
from tests.support.rpc import Fields

# The page shows through, so every color is a middle tone that stands out from white and black.
INK = "#787f88"
# Outlines about the origin. Shape tells the systems apart where color does not.
MARKS = {
    FUSEWIRE: ("#e8590c", "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0"),
    "eager": ("#868e96", "M-3.5-3.5h7v7h-7z"),
    "compile": ("#2b8ae0", "M0-4.5l4.5 8h-9z"),
    "tuned": ("#9b6bf2", "M0 4.5l4.5-8h-9z"),
    "jax": ("#1f9e72", "M0-5l5 5-5 5-5-5z"),
    "cupy": ("#b08900", "M-3.5-3.5l7 7m0-7l-7 7"),
    "keops": ("#d6559f", "M-5 0h10M0-5v10"),
    "numpy": ("#4d77cf", "M-4.5-2.5h9v5h-9z"),
    "numexpr": ("#1098ad", "M-2.5-4.5h5v9h-5z"),
}
# An axis out to the slowest peer would crowd all that matters into its first tenth.
TICKS = (1, 1.5, 2, 3, 4, 6, 8, 12, 16)
LEAST_SHOWN = 0.92
WIDTH, PLOT_LEFT, PLOT_RIGHT = 900, 130, 690
ROW_HEIGHT, LEGEND_STEP, BEYOND_STEP = 17, 84, 44

Ratios = dict[str, float]  # By system.


def draw(report: Fields) -> str:
    """`report` is the content of bench.json."""
    over_floor: dict[str, Ratios] = {}
    over_fastest: dict[str, Ratios] = {}
    for name, row in report["rows"].items():
        measurements = {**row["peers"], FUSEWIRE: row[FUSEWIRE]}  # The last is drawn on top.
        times = {s: m["call_us"] for s, m in measurements.items() if _is_timed(m)}
        if row["floor_us"]:
            over_floor[name] = {system: us / row["floor_us"] for system, us in times.items()}
        elif times and row["workload"]["group"] == "pairwise":
            over_fastest[name] = {system: us / min(times.values()) for system, us in times.items()}

    elements = list(_legend([FUSEWIRE, *report["peers"]]))
    bottom = 2 * ROW_HEIGHT
    for title, rows in (
        (f"Time over the memory floor, {report['device']}", over_floor),
        ("Pairwise work has no floor: time over the fastest system's", over_fastest),
    ):
        if rows:
            elements += _panel(title, rows, bottom + ROW_HEIGHT)
            bottom += (len(rows) + 4) * ROW_HEIGHT
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom}" '
        f'viewBox="0 0 {WIDTH} {bottom}" font-family="sans-serif" font-size="12" fill="{INK}">'
    )
    return "\n".join([opening, *elements, "</svg>\n"])


def _is_timed(measurement: Fields) -> bool:
    return bool(measurement["call_us"]) and not measurement["failure"]


def _legend(systems: list[str]) -> Iterator[str]:
    for index, system in enumerate(systems):
        x = PLOT_LEFT + 6 + index * LEGEND_STEP
        yield _mark(system, x, ROW_HEIGHT)
        yield _text(system, x + 10, ROW_HEIGHT)


def _panel(title: str, rows: dict[str, Ratios], top: int) -> Iterator[str]:
    yield _text(title, PLOT_LEFT, top, 'font-weight="bold"')
    ticks_y = top + ROW_HEIGHT + 2
    for tick in TICKS:
        yield _text(f"{tick:g}", _x(tick), ticks_y, 'text-anchor="middle"')
        path = f"M{_x(tick):.1f} {ticks_y + 9}v{len(rows) * ROW_HEIGHT}"
        yield _line(path, opacity=0.9 if tick == 1 else 0.25)
    if any(ratio > TICKS[-1] for ratios in rows.values() for ratio in ratios.values()):
        yield _text("beyond", PLOT_RIGHT + 22, ticks_y)
    for index, (name, ratios) in enumerate(rows.items(), 1):
        yield from _row(name, ratios, ticks_y + index * ROW_HEIGHT)


def _row(name: str, ratios: Ratios, y: int) -> Iterator[str]:
    yield _text(name, PLOT_LEFT - 8, y, 'text-anchor="end"')
    yield _line(f"M{PLOT_LEFT} {y}H{PLOT_RIGHT}", opacity=0.15)
    beyond = sorted((ratio, system) for system, ratio in ratios.items() if ratio > TICKS[-1])
    for index, (ratio, system) in enumerate(beyond):
        x = PLOT_RIGHT + 26 + index * BEYOND_STEP
        yield _mark(system, x, y)
        yield _text(f"{ratio:.0f}", x + 8, y)
    for system, ratio in ratios.items():
        if ratio <= TICKS[-1]:
            yield _mark(system, _x(max(ratio, LEAST_SHOWN)), y)


def _x(ratio: float) -> float:
    share = math.log(ratio / LEAST_SHOWN, TICKS[-1] / LEAST_SHOWN)
    return PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT)


def _mark(system: str, x: float, y: int) -> str:
    color, outline = MARKS[system]
    paint = f'fill="{color}"'
    if system != FUSEWIRE:
        paint = f'fill="none" stroke="{color}" stroke-width="1.5"'
    return f'<path transform="translate({x:.1f} {y})" d="{outline}" {paint}/>'


def _line(path: str, opacity: float) -> str:
    return f'<path d="{path}" stroke="{INK}" stroke-opacity="{opacity}"/>'


def _text(text: str, x: float, middle_y: int, style: str = "") -> str:
    attributes = f'x="{x:.1f}" y="{middle_y + 4}" {style}'.rstrip()
    return f"<text {attributes}>{escape(text)}</text>"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.chart", description=__doc__)
    parser.add_argument("report", type=Path, metavar="bench.json")
    path = parser.parse_args().report
    try:
        print(draw(json.loads(path.read_text())), end="")
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot draw {path}: {type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
