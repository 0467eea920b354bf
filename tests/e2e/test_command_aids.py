"""What the command does to help a person: the doctor, progress, and the plot of a sweep."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.support.command import COMMAND, complaint, document, output, run
from tests.support.daemon import Daemon
from tests.support.rpc import MIB

pytestmark = pytest.mark.usefixtures("surroundings")

SVG = "{http://www.w3.org/2000/svg}"
BRIEF = ("load", "sum(x)", "x=float32[16]", "--duration=0.05")


def test_the_doctor_names_the_daemon_and_its_device(daemon, backend):
    findings = document("doctor")
    assert list(findings) == ["driver", "nvrtc", "socket", "daemon"]
    assert findings["socket"]["found"] == f"connected to {daemon.address}"
    assert findings["daemon"]["ok"]
    assert f"computes on {backend}" in output("doctor")
    assert findings["driver"]["ok"] or backend == "cpu"
    assert findings["driver"]["ok"] or findings["driver"]["advice"]


def test_the_doctor_says_how_to_start_a_missing_daemon():
    said = run("doctor", "--address=unix:nowhere", status=1).stdout.decode()
    assert "start one with: fusewired --listen 'unix:nowhere'" in said
    assert "FUSEWIRE_ADDRESS" in said


@pytest.mark.backends("cpu")
def test_the_doctor_tells_a_missing_token_from_a_missing_daemon():
    with Daemon("cpu", with_tcp=True) as served:
        done = run("doctor", "--json", f"--address={served.tcp_address}", status=1)
    assert "FUSEWIRE_TOKEN" in json.loads(done.stdout)["socket"]["found"]
    assert json.loads(done.stderr)["error"]["code"] == "unauthenticated"


@pytest.mark.backends("cpu")
def test_a_terminal_shows_a_slow_upload_and_is_left_clean(fresh_daemon):
    np.save("x.npy", np.ones(8 * MIB, np.uint8))
    terminal, screen = os.openpty()
    words = [COMMAND, "eval", "sum(x)", "x=x.npy", f"--address={fresh_daemon.address}"]
    os.kill(fresh_daemon.pid, signal.SIGSTOP)
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=screen) as command:
        os.close(screen)
        shown = b""
        try:
            while b" of 8.0 MiB" not in shown:
                shown += os.read(terminal, 4096)
        finally:
            os.kill(fresh_daemon.pid, signal.SIGCONT)
        with contextlib.suppress(OSError):  # How a terminal ends.
            while more := os.read(terminal, 4096):
                shown += more
        assert command.stdout.read() == f"{8 * MIB}\n".encode()
    os.close(terminal)
    assert shown.startswith(b"\r\033[Ksent ")
    assert shown.endswith(b"\r\033[K")


@pytest.mark.parametrize(
    ("sweep", "legend"),
    [
        (["--clients=1,2,3"], ["1 to 3 clients"]),
        (["--clients=1,2", "--rate=200,900"], ["1 client", "2 clients"]),
    ],
)
def test_a_sweep_is_plotted_as_it_was_reported(sweep, legend):
    runs = document(*BRIEF, *sweep, "--plot=sweep.svg")["sweep"]
    chart = ElementTree.parse("sweep.svg").getroot()
    assert [line.find(f"{SVG}text").text for line in chart.iter(f"{SVG}g")] == legend
    dots = list(chart.iter(f"{SVG}circle"))
    for field, axis, sign in (("requests_per_second", "cx", 1), ("p50_us", "cy", -1)):
        places = [float(dot.get(axis)) for dot in dots]
        assert all(0 < place < float(chart.get("width")) for place in places)
        ordered = [
            sign * place for _, place in sorted(zip([r[field] for r in runs], places, strict=True))
        ]
        assert ordered == sorted(ordered)


def test_a_plot_that_cannot_be_made_is_refused_before_the_load():
    assert "needs a sweep" in complaint(*BRIEF, "--plot=sweep.svg", status=2)
    assert "missing/sweep.svg" in complaint(*BRIEF, "--clients=1,2", "--plot=missing/sweep.svg")
    assert not list(Path().iterdir())
