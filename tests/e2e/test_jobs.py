"""The benchmark's jobs, as typed but small, against NumPy."""

import pytest

from tests.bench.jobs.check import JobChecker
from tests.bench.jobs.job import load_jobs
from tests.bench.libraries import numpy_library
from tests.support.expect import on_every_backend

pytestmark = on_every_backend

JOBS = {job.name: job for job in load_jobs(scale=2e-4)}


@pytest.mark.parametrize("name", JOBS)
def test_a_job_gives_numpy_s_answer(client, name):
    job = JOBS[name]
    inputs = job.cut(lambda expr: client.eval(expr)[0])
    error_over_tolerance = JobChecker(numpy_library()).check(
        job, inputs, client.eval(job.expr, inputs)
    )
    assert error_over_tolerance <= 1
