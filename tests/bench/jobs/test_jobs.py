"""The jobs' own tests: the check tells right from wrong, and a small run passes it."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.bench.check import MismatchError
from tests.bench.jobs import check
from tests.bench.jobs.check import JobChecker
from tests.bench.jobs.job import load_jobs
from tests.bench.jobs.report import JobReport
from tests.bench.jobs.runner import JobRunner
from tests.bench.libraries import jax_library, numpy_library
from tests.bench.report import Row
from tests.bench.shared_arrays import SharedArrays
from tests.bench.through_daemon import DaemonMeasurement
from tests.bench.timing import Measurement
from tests.support.daemon import ROOT, Daemon

SCALE = 2e-4
JOBS = {job.name: job for job in load_jobs(SCALE)}


@pytest.fixture(scope="module")
def daemon():
    with Daemon("cpu") as running:
        yield running


@pytest.fixture
def checker(monkeypatch):
    monkeypatch.setattr(check, "BLOCK_ELEMENTS", 5000)
    return JobChecker(numpy_library())


def inputs_of(daemon, job):
    with daemon.connect() as client:
        return job.cut(lambda expr: client.eval(expr)[0])


def answer(job, inputs, library=None):
    """The expression as typed, but for halves, which fusewire computes in float32."""
    library = library or numpy_library()
    arrays = [x.astype(np.float32) if x.dtype == np.float16 else x for x in inputs.values()]
    with np.errstate(invalid="ignore"):
        result = library.translate(job)(*map(library.upload, arrays))
    return [np.array(x, order="C") for x in (result if isinstance(result, tuple) else [result])]


def test_a_small_run_on_the_cpu_is_checked_and_right(tmp_path):
    options = ["--backend=cpu", "--peers=none", f"--scale={SCALE}", f"--output={tmp_path}"]
    command = [sys.executable, "-m", "tests.bench.jobs", "--schedules", *options]
    subprocess.run(command, cwd=ROOT, check=True)
    rows = json.loads((tmp_path / "jobs.json").read_text())["rows"]
    for name in JOBS:
        assert rows[name]["fusewire"]["error_over_tolerance"] <= 1, name
    assert rows["flat_field"]["fusewire"]["schedules"][0] in (tmp_path / "jobs.md").read_text()


def test_a_failing_job_does_not_stop_the_others(daemon, checker):
    sound = JOBS["drawdown"]
    refused, unknown_to_numpy = replace(sound, expr="absent(r)"), replace(sound, expr="relu(r)")
    runner = JobRunner(SharedArrays(), lambda _: checker)
    first, second, last = (m for _, m in runner.time(daemon, [refused, unknown_to_numpy, sound]))
    assert "unimplemented" in first.failure
    assert "the reference failed" in second.failure
    assert last.error_over_tolerance <= 1
    assert 0 < last.bytes_beyond_inputs < sound.inputs["r"].size_bytes


@pytest.mark.parametrize("name", JOBS)
def test_inputs_have_their_form_and_nans_only_where_they_are_skipped(daemon, name):
    job = JOBS[name]
    inputs = inputs_of(daemon, job)
    forms = {key: (tensor.dtype, tensor.shape) for key, tensor in job.inputs.items()}
    assert {key: (x.dtype.name, x.shape) for key, x in inputs.items()} == forms
    skips_nans = any(word in job.expr for word in ("nanmean", "nanmedian", "isnan"))
    assert any(np.isnan(x).any() for x in inputs.values()) == skips_nans


@pytest.mark.parametrize("name", [name for name in JOBS if name != "barrier_option"])
def test_the_check_accepts_numpy_and_finds_one_wrong_element_in_any_output(daemon, checker, name):
    job = JOBS[name]
    inputs = inputs_of(daemon, job)
    outputs = answer(job, inputs)
    assert checker.check(job, inputs, outputs) <= 1
    for index, output in enumerate(outputs):
        spoiled = output.copy()
        at = np.nanargmax(abs(output))
        spoiled.flat[at] = output.flat[at] * 1.0001 if output.dtype.kind == "f" else 0
        with pytest.raises(MismatchError):
            checker.check(job, inputs, [*outputs[:index], spoiled, *outputs[index + 1 :]])


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("median_rows", lambda out: [out * np.nan], "is nan"),
        ("median_rows", lambda out: [out[1:]], "shape"),
        ("median_rows", lambda out: [out, out], "2 outputs"),
        ("rolling_max", lambda out: [out[:, 1:]], "shape"),
        ("count_10", lambda out: [out.astype(float)], "dtype"),
        ("kmeans_step", lambda out: [np.nan_to_num(out)], "not nan"),
        ("sort", lambda out: [np.nextafter(out, np.inf)], "element 0"),
        ("nearest_neighbors", lambda out: [out[:, [0] * 10]], "repeated"),
        ("nearest_neighbors", lambda out: [-out], "outside"),
    ],
)
def test_the_check_names_what_is_wrong(daemon, checker, name, spoil, message):
    inputs = inputs_of(daemon, JOBS[name])
    with pytest.raises(MismatchError, match=message):
        checker.check(JOBS[name], inputs, spoil(*answer(JOBS[name], inputs)))


def test_a_ranking_may_differ_only_at_a_near_tie(checker):
    job = JOBS["nearest_neighbors"]
    points = np.array([1, 1 + 2**-23, *range(2, 12)], np.float32)[:, None]
    inputs = {"x": points, "q": np.zeros((1, 1), np.float32)}
    assert checker.check(job, inputs, [np.array([[1, 0, *range(2, 10)]])]) <= 1
    with pytest.raises(MismatchError):
        checker.check(job, inputs, [np.array([[0, 2, 1, *range(3, 10)]])])


def test_a_point_may_join_another_centroid_only_at_a_near_tie(checker):
    def error_if_the_middle_point_joins_the_second(middle):
        inputs = {"x": np.float32([[-2], [middle], [2]]), "c": np.float32([[-1], [1]])}
        return checker.check(JOBS["kmeans_step"], inputs, [np.array([[-2], [(middle + 2) / 2]])])

    assert error_if_the_middle_point_joins_the_second(-1e-7) <= 1
    with pytest.raises(MismatchError):
        error_if_the_middle_point_joins_the_second(-1e-5)


def test_a_simulation_may_differ_only_by_chance(checker):
    job = next(job for job in load_jobs(0.01) if job.name == "barrier_option")
    (price,) = answer(job, {})
    assert checker.check(job, {}, [price]) <= 1
    with pytest.raises(MismatchError):  # For 20,000 paths the bound is about 6%.
        checker.check(job, {}, [price * 1.12])


def test_the_report_judges_each_group_by_the_jobs_that_a_peer_finished():
    def row(name, ours_us, **peers_us):
        ours = DaemonMeasurement(ours_us, moved_bytes=100_000, bytes_beyond_inputs=2_500_000)
        return name, Row(JOBS[name], ours, {peer: Measurement(us) for peer, us in peers_us.items()})

    rows = [
        row("flat_field", 200, cupy=900, jax=100),
        row("group_mean", 100, cupy=800, jax=None),
        row("kmeans_step", 100, cupy=None, jax=None),
        row("sort", 100, cupy=300),
    ]
    real, more = JobReport(1, 1, ["cupy", "jax"], dict(rows)).as_markdown().split("## ")[1:]
    assert "| flat_field | 100 | 200 | 900 | 100 | 0.50 | - | - | 2.5 | - |" in real
    assert "2 of 3 jobs that both finished: 2.00." in real
    assert "Slower than the best peer: flat_field." in real
    assert "1 of 1 jobs that both finished: 3.00." in more


@pytest.mark.parametrize("name", [name for name, job in JOBS.items() if job.runs_in("jax")])
def test_jax_computes_the_same_jobs(daemon, checker, name):
    pytest.importorskip("jax")
    job = JOBS[name]
    inputs = inputs_of(daemon, job)
    pairs = zip(answer(job, inputs, jax_library(False)), answer(job, inputs), strict=True)
    # JAX's histograms count in floats.
    assert checker.check(job, inputs, [output.astype(like.dtype) for output, like in pairs]) <= 1
