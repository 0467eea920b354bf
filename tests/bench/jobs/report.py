"""The jobs' figures, with a table and a verdict for each group."""

import json
from dataclasses import asdict, dataclass

from tests.bench.figures import cell, floor_us, geometric_mean, ratio, table
from tests.bench.report import Report, Row
from tests.support.rpc import Fields

TITLES = {"real": "Real jobs", "more": "Further jobs of the same kinds"}
MB = 10**6


@dataclass
class JobReport(Report):
    with_schedules: bool = False

    def as_json(self) -> str:
        verdicts = {group: _verdict(rows) for group, rows in self._groups().items()}
        return json.dumps({**asdict(self), "groups": verdicts}, indent=1) + "\n"

    def as_markdown(self) -> str:
        parts = [self._heading(), self._schedules() if self.with_schedules else ""]
        for group, rows in self._groups().items():
            parts += [f"## {TITLES[group]}", self._table(rows), _verdict_text(rows)]
        return "\n\n".join(filter(None, [*parts, self._failures()])) + "\n"

    def _groups(self) -> dict[str, list[Row]]:
        groups: dict[str, list[Row]] = {}
        for row in self.rows.values():
            groups.setdefault(row.workload.group, []).append(row)
        return groups

    def _table(self, rows: list[Row]) -> str:
        header = ["job", "floor", *self._systems(), "best peer / fusewire", "kernels"]
        header += ["first call, ms", "beyond inputs, MB", "error / tolerance"]
        return table(header, map(self._cells, rows))

    def _cells(self, row: Row) -> list[str]:
        ours = row.fusewire
        return [
            row.workload.name,
            cell(ours.moved_bytes and floor_us(ours.moved_bytes, self.bandwidth_gb_s)),
            cell(ours.call_us) + (" FAILED" if ours.failure else ""),
            *(cell(row.of(peer).call_us) for peer in self.peers),
            cell(ratio(1, row.over_best_peer), ".2f"),
            cell(ours.kernels_per_call, ".3g"),
            cell(ours.first_call_ms),
            cell(ours.bytes_beyond_inputs and ours.bytes_beyond_inputs / MB, ".1f"),
            cell(ours.error_over_tolerance, ".2f"),
        ]

    def _schedules(self) -> str:
        lines = []
        for name, row in self.rows.items():
            lines += [f"- {name}", *(f"  - {schedule}" for schedule in row.fusewire.schedules)]
        return "\n".join(lines)


def _verdict(rows: list[Row]) -> Fields:
    gains = {row.workload.name: 1 / row.over_best_peer for row in rows if row.over_best_peer}
    return {
        "jobs_compared": len(gains),
        "speedup": geometric_mean(list(gains.values())),
        "slower": [name for name, gain in gains.items() if gain < 1],
    }


def _verdict_text(rows: list[Row]) -> str:
    verdict = _verdict(rows)
    if not verdict["jobs_compared"]:
        return ""
    return (
        f"- Best peer / fusewire, geometric mean over the {verdict['jobs_compared']} of "
        f"{len(rows)} jobs that both finished: {verdict['speedup']:.2f}.\n"
        f"- Slower than the best peer: {', '.join(verdict['slower']) or 'none'}."
    )
