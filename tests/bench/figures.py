"""Arithmetic on figures that may be missing, and Markdown tables of them."""

import statistics
from collections.abc import Iterable


def floor_us(size_bytes: int, bandwidth_gb_s: float) -> float:
    return size_bytes / bandwidth_gb_s / 1e3


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


def known(figures: Iterable[float | None]) -> list[float]:
    return [figure for figure in figures if figure is not None]


def geometric_mean(figures: list[float]) -> float | None:
    return statistics.geometric_mean(figures) if figures else None


def median(figures: list[float]) -> float | None:
    return statistics.median(figures) if figures else None


def cell(figure: float | None, spec: str = ".0f") -> str:
    return "-" if figure is None else format(figure, spec)


def table(header: list[str], rows: Iterable[list[str]], text_columns: int = 1) -> str:
    alignment = ["---"] * text_columns + ["---:"] * (len(header) - text_columns)
    lines = ([text.replace("|", r"\|") for text in cells] for cells in [header, alignment, *rows])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
