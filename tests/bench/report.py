"""A run's figures, as Markdown and as JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from tests.bench.disk_cache import WHAT_IS_TIMED
from tests.bench.figures import cell, floor_us, geometric_mean, known, median, ratio, table
from tests.bench.through_daemon import DaemonMeasurement
from tests.bench.timing import Measurement
from tests.bench.workloads import Workload
from tests.support.rpc import Fields

FUSEWIRE = "fusewire"
# A workload counts as slower than its best peer only beyond this.
SLOWER_MARGIN = 0.03


@dataclass
class Row:
    workload: Workload
    fusewire: DaemonMeasurement = field(default_factory=DaemonMeasurement)
    peers: dict[str, Measurement] = field(default_factory=dict)

    def of(self, system: str) -> Measurement:
        return self.fusewire if system == FUSEWIRE else self.peers.get(system, Measurement())

    @property
    def best_peer(self) -> str | None:
        times = {peer: timed.call_us for peer, timed in self.peers.items() if timed.call_us}
        return min(times, key=times.__getitem__, default=None)

    @property
    def over_best_peer(self) -> float | None:
        if not self.best_peer or self.fusewire.failure:
            return None
        return ratio(self.fusewire.call_us, self.peers[self.best_peer].call_us)


@dataclass
class Report:
    bandwidth_gb_s: float
    scale: float
    peers: list[str]
    rows: dict[str, Row]
    device: str = ""
    versions: dict[str, str] = field(default_factory=dict)

    def faults(self) -> list[str]:
        """What went wrong in fusewire."""
        return [name for name, row in self.rows.items() if row.fusewire.failure]

    def as_json(self) -> str:
        document = asdict(self)
        for name, row in self.rows.items():
            document["rows"][name].update(
                floor_us=self._floor_us(row),
                best_peer=row.best_peer,
                over_best_peer=row.over_best_peer,
            )
        document["summary"] = {system: self._summary(system) for system in self._systems()}
        document["against_best_peers"] = self._against_best_peers()
        return json.dumps(document, indent=1) + "\n"

    def as_markdown(self) -> str:
        parts = [self._heading(), self._times(), self._summaries(), self._verdicts()]
        parts += [self._disk_note(), self._failures()]
        return "\n\n".join(part for part in parts if part) + "\n"

    def _systems(self) -> list[str]:
        return [FUSEWIRE, *self.peers]

    def _floor_us(self, row: Row) -> float | None:
        if row.workload.is_pairwise or row.fusewire.moved_bytes is None:
            return None
        return floor_us(row.fusewire.moved_bytes, self.bandwidth_gb_s)

    def _summary(self, system: str) -> Fields:
        """Each ratio covers the workloads that have both of its figures."""
        rows = self.rows.values()
        over_floor = known(ratio(row.of(system).call_us, self._floor_us(row)) for row in rows)
        over_us = known(ratio(row.of(system).call_us, row.fusewire.call_us) for row in rows)
        first_calls = known(row.of(system).first_call_ms for row in rows)
        return {
            "workloads_timed": len(known(row.of(system).call_us for row in rows)),
            "over_floor": geometric_mean(over_floor),
            "worst_over_floor": max(over_floor, default=None),
            "over_fusewire": geometric_mean(over_us),
            "first_call_ms": median(first_calls),
            "from_disk_ms": self._from_disk_ms() if system == FUSEWIRE else None,
        }

    def _from_disk_ms(self) -> float | None:
        return median(known(row.fusewire.from_disk_ms for row in self.rows.values()))

    def _against_best_peers(self) -> Fields:
        ratios = {name: row.over_best_peer for name, row in self.rows.items() if row.over_best_peer}
        gains = [1 / over for name, over in ratios.items() if self.rows[name].workload.is_pairwise]
        return {
            "workloads_compared": len(ratios),
            "slower": [name for name, over in ratios.items() if over > 1 + SLOWER_MARGIN],
            "pairwise_speedup": geometric_mean(gains),
        }

    def _heading(self) -> str:
        versions = ", ".join(dict.fromkeys(filter(None, self.versions.values())))
        scaled = f" Shapes are scaled by {self.scale:g}." if self.scale != 1 else ""
        return (
            f"{self.device}; {versions}.{scaled}\n"
            f"Microseconds per call. The floor is input plus output bytes at "
            f"{self.bandwidth_gb_s:g} GB/s."
        )

    def _times(self) -> str:
        header = ["workload", "floor", *self._systems()]
        header += ["fusewire / floor", "best peer", "fusewire / best peer", "kernels"]
        header += ["first call, ms", "from disk, ms", "error / tolerance"]
        return table(header, map(self._time_cells, self.rows.values()))

    def _time_cells(self, row: Row) -> list[str]:
        ours, floor = row.fusewire, self._floor_us(row)
        return [
            row.workload.name,
            cell(floor),
            "FAILED" if ours.failure else cell(ours.call_us),
            *(cell(row.of(peer).call_us) for peer in self.peers),
            cell(ratio(ours.call_us, floor), ".2f"),
            row.best_peer or "-",
            cell(row.over_best_peer, ".2f"),
            cell(ours.kernels_per_call, ".3g"),
            cell(ours.first_call_ms),
            cell(ours.from_disk_ms, ".1f"),
            cell(ours.error_over_tolerance, ".2f"),
        ]

    def _summaries(self) -> str:
        lines = (
            ("Workloads timed", "workloads_timed", "d"),
            ("Time / floor, geometric mean", "over_floor", ".2f"),
            ("Time / floor, worst", "worst_over_floor", ".2f"),
            ("Time / fusewire's, geometric mean", "over_fusewire", ".2f"),
            ("First call, median, ms", "first_call_ms", ".0f"),
            ("First call from disk, median, ms", "from_disk_ms", ".1f"),
        )
        summaries = [self._summary(system) for system in self._systems()]
        return table(
            ["", *self._systems()],
            ([title, *(cell(s[key], spec) for s in summaries)] for title, key, spec in lines),
        )

    def _verdicts(self) -> str:
        against = self._against_best_peers()
        if not against["workloads_compared"]:
            return ""
        slower = against["slower"]
        return (
            f"- More than {SLOWER_MARGIN:.0%} slower than the best peer: {len(slower)} of "
            f"{against['workloads_compared']} workloads{': ' * bool(slower)}{', '.join(slower)}.\n"
            "- Pairwise workloads, the best peer's time / fusewire's, geometric mean: "
            f"{cell(against['pairwise_speedup'], '.2f')}."
        )

    def _disk_note(self) -> str:
        return WHAT_IS_TIMED if self._from_disk_ms() else ""

    def _failures(self) -> str:
        return "\n".join(self._failure_lines())

    def _failure_lines(self) -> Iterator[str]:
        for system in self._systems():
            names_by_failure: dict[str, list[str]] = {}
            for name, row in self.rows.items():
                if failure := row.of(system).failure:
                    names_by_failure.setdefault(failure, []).append(name)
            for failure, names in names_by_failure.items():
                which = "every workload" if len(names) == len(self.rows) else ", ".join(names)
                yield f"- {system}, {which}: {failure}"
