"""Compares every element of a job's outputs with the reference.

Integers, NaNs and infinities must be equal, and other floats within the tolerance of ../check.py.
A job's `check` names the method that says what else it may or may not do.
"""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tests.bench.check import MismatchError, allowed_error, worst_error
from tests.bench.jobs.job import Job
from tests.bench.jobs.reference import Reference
from tests.bench.libraries import Library
from tests.support.rpc import Array

# Keeps the temporaries of a comparison, and a slice of distances, to 512 MiB each.
BLOCK_ELEMENTS = 1 << 26
# Libraries may write out the windows of a slice.
SLICES = 32
# Two distances are tied within this many float32 roundings: about 2 log2(n) for their 100 terms.
TIE_ROUNDINGS = 16
SIMULATION_BATCHES = 50
# With the spread estimated from 50 batches, a right result is further off once in 100,000 runs.
STANDARD_ERRORS = 5


@dataclass(frozen=True)
class Expected:
    """An output, or a slice of one, and what it should be."""

    output: Array
    want: Any
    slack: Any = 0.0  # Beyond the tolerance: a number, or one for each element.
    is_exact: bool = False


class JobChecker:
    def __init__(self, library: Library) -> None:
        """`library` computes the reference: NumPy, or CuPy for speed."""
        self._reference = Reference(library)
        self._xp = library.module
        self._methods = {
            "close": self._same_expression,
            "exact": self._same_expression,
            "automatic_bins": self._automatic_bins,
            "centroids": self._centroids,
            "simulation": self._simulation,
        }

    def check(self, job: Job, inputs: dict[str, Array], outputs: list[Array]) -> float:
        """Returns the largest error as a share of its tolerance, or raises `MismatchError`."""
        if len(outputs) != len(job.output_names):
            raise MismatchError(f"{len(outputs)} outputs, not {len(job.output_names)}")
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                return self._worst_error(job, list(inputs.values()), outputs)
        finally:
            self._reference.library.release_memory()

    def _worst_error(self, job: Job, inputs: list[Array], outputs: list[Array]) -> float:
        is_double = any(array.dtype == np.float64 for array in inputs)
        arithmetic = np.dtype(np.float64 if is_double else np.float32)
        widened = [self._reference.widen(array) for array in inputs]
        expectations = self._methods[job.check](job, widened, outputs)
        return max(self._compare(expected, arithmetic) for expected in expectations)

    def _same_expression(
        self, job: Job, inputs: list[Any], outputs: list[Array]
    ) -> Iterator[Expected]:
        for input_slices, output_slices in self._slices(job, inputs, outputs):
            wanted = self._reference.evaluate(job, input_slices)
            if job.ranked_by:
                scores, ranking = wanted.pop(), wanted.pop()
                yield self._ranking(output_slices[-1], ranking, scores)
            for output, want in zip(output_slices, wanted, strict=False):
                yield Expected(output, want, is_exact=job.check == "exact")

    def _slices(
        self, job: Job, inputs: list[Any], outputs: list[Array]
    ) -> Iterator[tuple[list[Any], list[Array]]]:
        if (axis := job.independent_axis) is None:
            yield inputs, outputs
            return
        length = inputs[0].shape[axis]
        if any(output.shape[axis : axis + 1] != (length,) for output in outputs):
            raise MismatchError(f"an output's shape lacks {length} at axis {axis}")
        step = math.ceil(length / SLICES)
        for start in range(0, length, step):
            part = (*[slice(None)] * axis, slice(start, start + step))
            yield [x[part] for x in inputs], [output[part] for output in outputs]

    def _ranking(self, indices: Array, want: Any, scores: Any) -> Expected:
        """Each index may name another element than the reference's, if their scores are close."""
        _require_form(indices, want)
        if not 0 <= indices.min() <= indices.max() < scores.shape[-1]:
            raise MismatchError(f"an index is outside an axis of length {scores.shape[-1]}")
        if (np.diff(np.sort(indices)) == 0).any():
            raise MismatchError("an index is repeated")
        picked = self._xp.take_along_axis(scores, self._reference.widen(indices), -1)
        return Expected(np.array(picked.tolist()), self._xp.take_along_axis(scores, want, -1))

    def _automatic_bins(
        self, job: Job, inputs: list[Any], outputs: list[Array]
    ) -> Iterator[Expected]:
        """Edges may round either way, but the counts must be those of the edges given."""
        counts, edges = outputs
        yield Expected(edges, self._reference.evaluate(job, inputs)[1])
        (x,) = inputs
        yield Expected(counts, self._reference.histogram(x, bins=self._reference.widen(edges))[0])

    def _centroids(self, _: Job, inputs: list[Any], outputs: list[Array]) -> Iterator[Expected]:
        """A mean may move by as much as the points that are tied for its centroid can move it."""
        xp, segment_sum = self._xp, self._reference.library.names["segment_sum"]
        points, centroids = inputs
        count = len(centroids)
        nearest, tied_points, tied_centroids = self._assign(points, centroids)
        members = self._reference.bincount(nearest, count)
        means = segment_sum(points, nearest, count) / members[:, None]
        if not len(tied_points):
            yield Expected(outputs[0], means)
            return
        may_leave = self._reference.bincount(
            tied_centroids, count, weights=nearest[tied_points] == tied_centroids
        )
        certain = (members - may_leave)[:, None]
        pulls = abs(points[tied_points] - xp.nan_to_num(means)[tied_centroids])
        is_contested = self._reference.bincount(tied_centroids, count)[:, None] > 0
        shift = xp.where(certain > 0, segment_sum(pulls, tied_centroids, count) / certain, math.inf)
        yield Expected(outputs[0], means, xp.where(is_contested, shift, 0.0))

    def _assign(self, points: Any, centroids: Any) -> list[Any]:
        """Each point's nearest centroid, and the pairs of a point and a centroid in near ties."""
        xp = self._xp
        margin = 1 + TIE_ROUNDINGS * float(np.finfo(np.float32).eps)
        step = max(1, BLOCK_ELEMENTS // len(centroids))
        parts = []
        for start in range(0, len(points), step):
            x = points[start : start + step]
            # Expanded, which is far cheaper, and in float64 cancels nothing that float32 holds.
            distances = (x * x).sum(1)[:, None] - 2 * x @ centroids.T + (centroids**2).sum(1)
            is_near = distances <= distances.min(1)[:, None] * margin
            rows, columns = xp.nonzero(is_near & (is_near.sum(1) > 1)[:, None])
            parts.append((distances.argmin(1), rows + start, columns))
        return [xp.concatenate(pieces) for pieces in zip(*parts, strict=True)]

    def _simulation(self, job: Job, inputs: list[Any], outputs: list[Array]) -> Iterator[Expected]:
        """The mean over as many paths again, drawn independently, and in batches for its spread."""
        normal = self._reference.library.names["normal"]

        def one_batch(shape: tuple[int, ...], **options: Any) -> Any:
            return normal((math.ceil(shape[0] / SIMULATION_BATCHES), *shape[1:]), **options)

        means = [
            float(self._reference.evaluate(job, inputs, normal=one_batch)[0])
            for _ in range(SIMULATION_BATCHES)
        ]
        # That of the difference between two such means.
        standard_error = statistics.stdev(means) * math.sqrt(2 / SIMULATION_BATCHES)
        want = self._xp.asarray(statistics.mean(means))
        yield Expected(outputs[0], want, STANDARD_ERRORS * standard_error)

    def _compare(self, expected: Expected, arithmetic: np.dtype[Any]) -> float:
        xp = self._xp
        _require_form(expected.output, expected.want)
        outputs, wanted = expected.output.reshape(-1), expected.want.reshape(-1)
        slacks = xp.asarray(expected.slack).reshape(-1)
        worst = 0.0
        for start in range(0, outputs.size, BLOCK_ELEMENTS):
            block = slice(start, start + BLOCK_ELEMENTS)
            got, want = self._reference.widen(outputs[block]), wanted[block]
            if expected.is_exact or outputs.dtype.kind != "f":
                errors = xp.where(got == want, 0.0, math.inf)
            else:
                slack = slacks[block] if slacks.size > 1 else slacks
                errors = self._float_errors(got, want, slack, arithmetic)
            worst = max(worst, worst_error(errors, got, want, start))
        return worst

    def _float_errors(self, got: Any, want: Any, slack: Any, arithmetic: np.dtype[Any]) -> Any:
        xp = self._xp
        is_finite = xp.isfinite(got) & xp.isfinite(want)
        allowed = allowed_error(xp.where(is_finite, want, 0.0), arithmetic) + slack
        is_right = (got == want) | (xp.isnan(got) & xp.isnan(want)) | xp.isinf(slack)
        return xp.where(is_right, 0.0, xp.where(is_finite, abs(got - want) / allowed, math.inf))


def _require_form(output: Array, want: Any) -> None:
    if output.shape != want.shape:
        raise MismatchError(f"shape {output.shape}, not {want.shape}")
    if output.dtype.kind != want.dtype.kind:
        raise MismatchError(f"dtype {output.dtype}, not of the kind of {want.dtype}")
