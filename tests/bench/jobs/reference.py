"""Computes a job's expression in float64, with NumPy or CuPy."""

import ast
from dataclasses import replace
from typing import Any

from tests.bench.job_names import Overlay
from tests.bench.jobs.job import Job
from tests.bench.libraries import Library
from tests.support.rpc import Array

# Up to 2**27 multiples of this, each below 64, add up exactly in float64.
EXACT_UNIT = 2.0**-20


class Reference:
    def __init__(self, library: Library) -> None:
        self.xp = library.module
        wide = Overlay(
            library.names["np"],
            float32=self.xp.float64,
            bincount=self.bincount,
            histogram=self.histogram,
        )
        self.library = replace(library, names=library.names | {"np": wide, "float32": wide.float32})

    def widen(self, array: Array) -> Any:
        """Uploads the array, with floats as float64."""
        uploaded = self.library.upload(array)
        return uploaded.astype(self.xp.float64) if array.dtype.kind == "f" else uploaded

    def evaluate(self, job: Job, inputs: list[Any], **names: Any) -> list[Any]:
        """The outputs, and then any scores that the job ranks. `names` replace the library's."""
        *assignments, outputs = map(ast.unparse, ast.parse(job.expr).body)
        expr = "; ".join([*assignments, f"({outputs}), [{job.ranked_by or ''}]"])
        library = replace(self.library, names=self.library.names | names)
        result, scores = library.translate(replace(job, expr=expr))(*inputs)
        return [*(result if isinstance(result, tuple) else [result]), *scores]

    def bincount(self, ids: Any, minlength: int, weights: Any = None) -> Any:
        parts = self._exact_parts(ids, weights)
        return self._total([self.xp.bincount(ids, part, minlength) for part in parts], weights)

    def histogram(self, x: Any, weights: Any = None, **options: Any) -> tuple[Any, Any]:
        parts = self._exact_parts(x, weights)
        results = [self.xp.histogram(x, weights=part, **options) for part in parts]
        return self._total([sums for sums, _ in results], weights), results[0][1]

    def _exact_parts(self, keys: Any, weights: Any) -> list[Any]:
        """Weights that add up exactly, and the tiny rest.

        Both libraries add a group's weights one by one, which errs by more than fusewire may.
        """
        if weights is None:  # Ones keep CuPy from CUB, which is not made for millions of bins.
            return [self.xp.ones(keys.shape)]
        weights = weights.astype(self.xp.float64)
        coarse = self.xp.rint(weights / EXACT_UNIT) * EXACT_UNIT
        return [coarse, weights - coarse]

    def _total(self, sums: list[Any], weights: Any) -> Any:
        return sums[0].astype(self.xp.int64) if weights is None else sums[0] + sums[1]
