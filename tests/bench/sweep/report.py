"""A sweep's figures, as Markdown and as JSON."""

import json
import re
from dataclasses import asdict, dataclass, field

from tests.bench.figures import cell, floor_us, geometric_mean, known, ratio, table
from tests.bench.sweep.cases import MB, Case
from tests.bench.sweep.kinds import TWO_PASS_RULE
from tests.bench.sweep.runner import Result
from tests.support.rpc import Fields

# Smaller cases are judged apart: a request's fixed cost and the GPU's cache decide their times.
LARGE_BYTES = 256 * MB
LIMIT_OVER_FLOOR = 1.5
LARGE = f"{LARGE_BYTES // MB} MB or more"


@dataclass
class Report:
    bandwidth_gb_s: float
    seed: int
    worst: int
    device: str = ""
    results: list[Result] = field(default_factory=list)

    def failures(self) -> list[Result]:
        return [result for result in self.results if result.measurement.failure]

    def as_json(self) -> str:
        document = asdict(self)
        for fields, result in zip(document["results"], self.results, strict=True):
            fields.update(floor_us=self._floor_us(result), over_floor=self._over_floor(result))
        document["summary"] = self._summaries()
        return json.dumps(document, indent=1) + "\n"

    def as_markdown(self) -> str:
        one_pass, two_pass = self._by_passes()
        parts = [
            self._heading(),
            self._summary_table(),
            self._worst(f"of one pass and {LARGE}", [r for r in one_pass if _is_large(r)]),
            self._worst("of the smaller ones", [r for r in one_pass if not _is_large(r)]),
            self._worst("of two passes", two_pass),
            "\n".join(map(_failure_line, self.failures())),
        ]
        return "\n\n".join(part for part in parts if part) + "\n"

    def _floor_us(self, result: Result) -> float:
        return floor_us(result.case.size_bytes + result.case.reread_bytes, self.bandwidth_gb_s)

    def _over_floor(self, result: Result) -> float | None:
        return ratio(result.measurement.call_us, self._floor_us(result))

    def _by_passes(self) -> tuple[list[Result], list[Result]]:
        timed = [r for r in self.results if r.measurement.call_us and not r.measurement.failure]
        return (
            [result for result in timed if not result.case.reread_bytes],
            [result for result in timed if result.case.reread_bytes],
        )

    def _summaries(self) -> dict[str, Fields]:
        one_pass, two_pass = self._by_passes()
        groups: dict[str, list[Result]] = {}
        for result in one_pass:
            groups.setdefault(result.case.group, []).append(result)
        groups.update({"all of one pass": one_pass, "two passes": two_pass})
        return {title: self._summary(results) for title, results in groups.items() if results}

    def _summary(self, results: list[Result]) -> Fields:
        ratios = known(map(self._over_floor, results))
        large = known(map(self._over_floor, filter(_is_large, results)))
        return {
            "cases": len(ratios),
            "over_floor": geometric_mean(ratios),
            "worst_over_floor": max(ratios),
            "large_cases": len(large),
            "large_over_floor": geometric_mean(large),
            "large_past_limit": sum(figure > LIMIT_OVER_FLOOR for figure in large),
        }

    def _heading(self) -> str:
        return (
            f"{self.device}; {len(self.results)} cases from seed {self.seed}. Figures are time "
            "over floor: the bytes that a case must read and write, at "
            f"{self.bandwidth_gb_s:g} GB/s.\n{TWO_PASS_RULE}"
        )

    def _summary_table(self) -> str:
        columns = (
            ("cases", "cases", "d"),
            ("geometric mean", "over_floor", ".2f"),
            ("worst", "worst_over_floor", ".2f"),
            (LARGE, "large_cases", "d"),
            ("their geometric mean", "large_over_floor", ".2f"),
            (f"of them past {LIMIT_OVER_FLOOR}", "large_past_limit", "d"),
        )
        rows = (
            [title, *(cell(summary[key], spec) for _, key, spec in columns)]
            for title, summary in self._summaries().items()
        )
        return table(["kind", *(title for title, _, _ in columns)], rows)

    def _worst(self, which: str, results: list[Result]) -> str:
        ranked = sorted(results, key=lambda result: self._over_floor(result) or 0, reverse=True)
        rows = [self._worst_cells(result) for result in ranked[: self.worst]]
        header = ["case", "expression", "inputs", "main kernel", "kernels", "MB", "us", "/ floor"]
        return f"The worst {which}:\n\n{table(header, rows, text_columns=4)}" if rows else ""

    def _worst_cells(self, result: Result) -> list[str]:
        return [
            result.case.name,
            f"`{result.case.expr}`",
            _inputs(result.case),
            max(result.schedules, key=_blocks, default="-"),
            str(len(result.schedules)),
            cell(result.case.size_bytes / MB),
            cell(result.measurement.call_us),
            cell(self._over_floor(result), ".2f"),
        ]


def _is_large(result: Result) -> bool:
    return result.case.size_bytes >= LARGE_BYTES


def _blocks(schedule: str) -> int:
    grid = re.search(r"grid (\d+)", schedule)
    return int(grid[1]) if grid else 0


def _inputs(case: Case) -> str:
    """As the `fusewire` command takes them."""
    operands = (f"{name}={t.dtype}{list(t.shape)}" for name, t in case.inputs.items())
    return f"`{' '.join(operand.replace(' ', '') for operand in operands)}`"


def _failure_line(result: Result) -> str:
    case = result.case
    return f"- {case.name}, `{case.expr}` with {_inputs(case)}: {result.measurement.failure}"
