"""The benchmark's own tests: its check tells right from wrong, and a small run passes it."""

import json
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.bench import chart, check, timing
from tests.bench.check import Checker, MismatchError
from tests.bench.disk_cache import time_from_disk
from tests.bench.libraries import PEERS, numpy_library, torch_library
from tests.bench.report import Report, Row
from tests.bench.through_daemon import DaemonMeasurement, time_workloads
from tests.bench.timing import Measurement
from tests.bench.workloads import Pools, load_workloads
from tests.support.daemon import ROOT, Daemon

SCALE = 1e-4
WORKLOADS = {workload.name: workload for workload in load_workloads(SCALE)}
POOLS = Pools(list(WORKLOADS.values()))


@pytest.fixture(params=["numpy", "torch"])
def checker(request):
    if request.param == "numpy":
        return Checker(numpy_library())
    pytest.importorskip("torch")
    return Checker(torch_library(on_gpu=False))


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def right_answer(workload):
    """The inputs, and what fusewire should make of them: halves are computed in float32."""
    inputs = POOLS.inputs(workload)
    halves = [array.dtype for array in inputs.values() if array.itemsize == 2]
    widened = [array.astype(np.float32) if halves else array for array in inputs.values()]
    outputs = [
        np.array(out, order="C") for out in as_tuple(numpy_library().translate(workload)(*widened))
    ]
    return inputs, [o.astype(halves[0]) if halves and o.dtype.kind == "f" else o for o in outputs]


def test_a_small_run_on_the_cpu_is_checked_and_right(tmp_path):
    options = ["--backend=cpu", "--peers=none", f"--scale={SCALE}", f"--output={tmp_path}"]
    subprocess.run([sys.executable, "-m", "tests.bench", *options], cwd=ROOT, check=True)
    report = json.loads((tmp_path / "bench.json").read_text())
    for name in WORKLOADS:
        assert report["rows"][name]["fusewire"]["error_over_tolerance"] <= 1, name
    command = [sys.executable, "-m", "tests.bench.chart", tmp_path / "bench.json"]
    assert subprocess.check_output(command, cwd=ROOT) == (tmp_path / "bench.svg").read_bytes()


def test_a_first_call_counts_as_from_disk_only_if_it_compiles_nothing():
    known, new = WORKLOADS["rows"], WORKLOADS["columns"]
    with Daemon("shim") as daemon:
        list(time_workloads(daemon, [known], POOLS, None))
        (_, read), (_, compiled) = time_from_disk(daemon, [known, new])
    assert read.from_disk_ms is not None
    assert read.failure is None
    assert compiled.from_disk_ms is None
    assert "compiled again" in compiled.failure


def made_up_report():
    """Every floor is 100."""

    def row(name, ours_us, **peers_us):
        peers = {peer: Measurement(us) for peer, us in peers_us.items()}
        return name, Row(WORKLOADS[name], DaemonMeasurement(ours_us, moved_bytes=100_000), peers)

    rows = [
        row("sum", 102, eager=100, jax=50_000),
        row("rows", 110, eager=200, jax=100),
        row("columns", 100, eager=None),
        row("kernel_density", 100, eager=9000, keops=800),
        row("manhattan", 100, eager=200),
    ]
    return Report(1, 1, ["eager", "jax", "keops"], dict(rows), device="A <GPU>")


def test_the_report_compares_each_workload_with_its_best_peer():
    text = made_up_report().as_markdown()
    assert "| rows | 100 | 110 | 200 | 100 | - | 1.10 | jax | 1.10 |" in text
    assert "slower than the best peer: 1 of 4 workloads: rows." in text
    assert "geometric mean: 4.00." in text


def test_the_chart_has_a_mark_for_each_time_and_a_figure_for_those_beyond_its_axis():
    svg = ElementTree.fromstring(chart.draw(json.loads(made_up_report().as_json())))
    legend, times = 4, 12
    assert len(svg.findall("*[@transform]")) == legend + times
    assert {"500", "90", "manhattan"} <= {element.text for element in svg}
    assert set(chart.MARKS) == {"fusewire", *PEERS}


@pytest.mark.parametrize(("call_s", "calls"), [(0.001, 53), (0.02, 6)])
def test_a_slow_call_gets_one_short_round(monkeypatch, call_s, calls):
    monkeypatch.setattr(timing, "_seconds", lambda _, count: count * call_s)
    measurement = Measurement()
    assert timing.measure(None, measurement) == calls
    assert measurement.call_us == pytest.approx(call_s * 1e6)


def test_pools_are_handed_over_without_their_bytes():
    handed = pickle.dumps(POOLS)
    assert len(handed) < 1000
    for dtype, array in pickle.loads(handed).arrays.items():
        assert np.array_equal(array, POOLS.arrays[dtype])


def test_the_check_accepts_right_answers_and_finds_one_wrong_element(checker, monkeypatch):
    monkeypatch.setattr(check, "SLICE_ELEMENTS", 10_000)
    for workload in WORKLOADS.values():
        inputs, outputs = right_answer(workload)
        assert checker.check(workload, inputs, outputs) <= 1
        tail = outputs[-1].reshape(-1)[-10:]
        if np.issubdtype(tail.dtype, np.integer):
            tail[-1] ^= 1
        else:
            tail[abs(tail).argmax()] *= 1.02 if tail.itemsize == 2 else 1.0001
        with pytest.raises(MismatchError):
            checker.check(workload, inputs, outputs)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda out: [out * np.nan], "is nan"),
        (lambda out: [out[1:]], "shape"),
        (lambda out: [out.astype(np.float16)], "dtype float16"),
        (lambda out: [out, out], "2 outputs"),
    ],
)
def test_the_check_names_what_is_wrong(checker, spoil, message):
    inputs, (output,) = right_answer(WORKLOADS["rows"])
    with pytest.raises(MismatchError, match=message):
        checker.check(WORKLOADS["rows"], inputs, spoil(output))


def test_an_index_may_differ_only_at_a_near_tie(checker):
    inputs = {"x": np.array([0, 1, np.nextafter(np.float32(1), 0), 1, 0.999], np.float32)}
    for index in (1, 2):
        assert checker.check(WORKLOADS["argmax"], inputs, [np.array(index)]) <= 1
    for index in (-1, 3, 4, 5):
        with pytest.raises(MismatchError):
            checker.check(WORKLOADS["argmax"], inputs, [np.array(index)])


@pytest.mark.parametrize(
    ("peer", "module"),
    [
        ("eager", "torch"),
        ("jax", "jax"),
        ("keops", "pykeops"),
        ("numpy", "scipy"),
        ("numexpr", "numexpr"),
    ],
)
def test_a_peer_computes_the_same_expressions(peer, module):
    pytest.importorskip(module)
    library = PEERS[peer](False)
    for workload in (w for w in WORKLOADS.values() if w.runs_in(peer)):
        inputs, wanted = right_answer(workload)
        outputs = as_tuple(library.translate(workload)(*map(library.upload, inputs.values())))
        for output, want in zip(outputs, wanted, strict=True):
            # The peers round halves after every operation.
            tolerance = 0.05 if want.itemsize == 2 else 1e-4
            np.testing.assert_allclose(
                output.tolist(), want.tolist(), tolerance, tolerance, err_msg=workload.name
            )
