"""The sweep's own tests: what it draws, what it counts, and a small checked run."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests.bench.sweep import runner
from tests.bench.sweep.cases import MB, Case, draw_cases
from tests.bench.sweep.kinds import KINDS
from tests.bench.sweep.report import Report
from tests.bench.through_daemon import DaemonMeasurement, prepare
from tests.bench.workloads import Tensor
from tests.support import oracle
from tests.support.daemon import ROOT

CASES = draw_cases(600)


def run_sweep(*options):
    command = [sys.executable, "-m", "tests.bench.sweep", "--backend=cpu", *options]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_a_case_follows_from_its_seed_and_name():
    scans = [case for case in CASES if case.group == "scan"]
    assert draw_cases(5, kinds=["scan"]) == scans[:5]
    assert draw_cases(5, seed=1, kinds=["scan"]) != scans[:5]


def test_cases_cover_every_kind_dtype_rank_and_sort_of_size():
    tensors = [tensor for case in CASES for tensor in case.inputs.values()]
    assert {case.group for case in CASES} == set(KINDS)
    assert {tensor.dtype for tensor in tensors} == set(oracle.DTYPES)
    assert {len(tensor.shape) for tensor in tensors} == {1, 2, 3, 4}
    for position in (0, 1, -1):
        sizes = [tensor.shape[position] for tensor in tensors if len(tensor.shape) > 2]
        assert any(2 <= size <= 20 for size in sizes)
        large = [size for size in sizes if size > 100]
        assert any(size.bit_count() == 1 for size in large)
        assert any(size % 100 == 0 for size in large)
        assert any(all(size % factor for factor in range(2, size)) for size in large)


@pytest.mark.parametrize(("smallest", "largest"), [(MB, 4000 * MB), (256 * MB, 1000 * MB)])
def test_sizes_fill_their_range(smallest, largest):
    sizes = [case.size_bytes for case in draw_cases(200, 0, smallest, largest)]
    assert smallest <= min(sizes) < 1.5 * smallest
    assert largest / 1.5 < max(sizes) <= largest


def test_the_size_counts_the_outputs_and_no_more_than_the_inputs(client):
    sliced = 0
    for case in CASES:
        outputs = [Tensor(out["dtype"], out["shape"]) for out in prepare(client, case)["outputs"]]
        unread = sum(t.size_bytes for t in [*case.inputs.values(), *outputs]) - case.size_bytes
        assert unread >= 0 if "[" in case.expr else unread == 0, case
        sliced += unread > 0
    assert sliced > len(CASES) / 10


def test_the_size_counts_just_the_elements_that_matter():
    for case in draw_cases(40, 0, 500, 1500, ["stencil", "slice"]):
        ((name, tensor),) = case.inputs.items()
        spikes = np.eye(tensor.size + 1, tensor.size) * 9
        *spiked, plain = (
            oracle.evaluate(case.expr, {name: x.astype(tensor.dtype).reshape(tensor.shape)})[0]
            for x in spikes
        )
        touched = sum((output.values != plain.values).any() for output in spiked)
        assert case.size_bytes == (touched + plain.values.size) * plain.dtype.itemsize, case


def test_only_long_normalizations_take_two_passes():
    assert {case.group for case in CASES if case.reread_bytes} == {"normalize"}
    assert not any(case.reread_bytes for case in draw_cases(50, 0, 1000, MB // 2, ["normalize"]))


def test_the_report_ranks_by_time_over_floor_and_keeps_two_passes_apart():
    def result(name, size_mb, reread_mb, call_us):
        case = Case(name, "normalize", "x | x", {}, size_mb * MB, reread_mb * MB)
        return runner.Result(case, DaemonMeasurement(call_us), ["a: grid 9", "b: grid 10"])

    results = [
        result("fast", 1000, 0, 1000),
        result("slow", 300, 0, 1200),
        result("small", 1, 0, 16),
        result("twice", 400, 200, 600),
    ]
    report = Report(bandwidth_gb_s=1000, seed=0, worst=1, results=results)
    text = report.as_markdown()
    assert "| all of one pass | 3 | 4.00 | 16.00 | 2 | 2.00 | 1 |" in text
    assert "| two passes | 1 | 1.00 | 1.00 | 1 | 1.00 | 0 |" in text
    assert r"| slow | `x \| x` | `` | b: grid 10 | 2 | 300 | 1200 | 4.00 |" in text
    assert "| fast |" not in text


def test_a_refused_or_wrong_case_fails_alone(daemon, monkeypatch):
    exprs = {"refused": "x +", "wrong": "sqrt(abs(x))", "right": "x + 1"}
    inputs = {"x": Tensor("float32", (9,))}
    cases = [Case(name, "elementwise", expr, inputs, 72, 0) for name, expr in exprs.items()]
    monkeypatch.setitem(oracle.NAMES, "sqrt", np.square)
    results = runner.compile_ahead(daemon, cases)
    list(runner.time_cases(daemon, results, check=True))
    refused, wrong, right = (result.measurement.failure for result in results)
    assert refused.startswith("invalid_argument")
    assert wrong.startswith("wrong: output0")
    assert right is None


def test_a_small_sweep_on_the_cpu_is_checked_and_right(tmp_path):
    sizes = ["--smallest=1KB", "--largest=50KB"]
    run = run_sweep("--cases=150", *sizes, "--check", f"--output={tmp_path}")
    assert run.returncode == 0, run.stdout + run.stderr
    assert "150 of 150 checked and right" in run.stdout
    assert (tmp_path / "sweep.md").read_text() in run.stdout
    report = json.loads((tmp_path / "sweep.json").read_text())
    assert report["summary"]["all of one pass"]["cases"] == 150


@pytest.mark.parametrize("option", ["--smallest=5GB", "--largest=big", "--cases=0", "--kinds=sort"])
def test_a_bad_option_is_named(option):
    run = run_sweep(option)
    assert run.returncode == 2
    assert option.partition("=")[0] in run.stderr.splitlines()[-1]
