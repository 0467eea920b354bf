"""The sharing benchmark, briefly and on the CPU, and what it takes for a fault."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests.bench.sharing.gauges import SLACK, leftovers, rises
from tests.bench.sharing.good_clients import COUNT
from tests.bench.sharing.soak import KINDS, ROTA, visit
from tests.bench.sharing.visitor import Visitor
from tests.support.accounts import entrance_of
from tests.support.daemon import ROOT, Daemon
from tests.support.rpc import MIB

STEADY = {
    "resident_bytes": 300 * MIB,
    "device_bytes_used": 20 * MIB,
    "shared_bytes_used": 8 * MIB,
    "descriptors": 90,
}


def test_a_small_run_measures_everything(tmp_path):
    options = ["--backend=cpu", "--seconds=0.2", "--duration=2", f"--clients={len(ROTA)}"]
    command = [sys.executable, "-m", "tests.bench.sharing", *options, f"--output={tmp_path}"]
    subprocess.run(command, cwd=ROOT, check=True)
    report = json.loads((tmp_path / "sharing.json").read_text())
    assert [load["errors"] for load in report["latencies"]] == [0] * 6
    assert len(report["shares"]) == 3
    assert [stop["by"] for stop in report["stops"]] == ["cancel", "deadline", "close"] * 3
    assert report["soak"]["rounds"].keys() == KINDS.keys()
    assert report["soak"]["ways"] == ["unix", "tcp", "tls"]
    assert "faults: 0" in (tmp_path / "sharing.md").read_text()


@pytest.mark.parametrize("gauge", SLACK)
def test_steady_growth_is_a_fault_and_spikes_are_not(gauge):
    growing = [STEADY | {gauge: STEADY[gauge] * (1 + second / 30)} for second in range(300)]
    spiking = [
        STEADY | {gauge: STEADY[gauge] * (9 if second > 280 else 1)} for second in range(300)
    ]
    assert [fault.split()[0] for fault in rises(growing, clients=64)] == [gauge]
    assert not list(rises(spiking, clients=64))


def test_one_descriptor_left_at_rest_is_a_fault():
    (fault,) = leftovers(STEADY, STEADY | {"descriptors": 91})
    assert "descriptors" in fault


def test_an_error_or_a_wrong_answer_is_a_good_clients_fault():
    with Daemon("cpu", with_tcp=True) as daemon:
        entrance = entrance_of(daemon, daemon.token)
        (fault,) = visit(Visitor("counting", entrance, seed=0, pause_s=0)).faults
        assert "not_found" in fault
        with entrance.connect() as client:
            client.put(COUNT, np.array([0, 1]))
        (fault,) = visit(Visitor("counting", entrance, seed=0, pause_s=0)).faults
        assert "WrongAnswerError" in fault
