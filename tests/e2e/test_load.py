"""`fusewire load`."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.command import COMMAND, complaint, document, output, run
from tests.support.daemon import PATIENCE_S, wait_until

pytestmark = pytest.mark.usefixtures("surroundings")
SUM = ["load", "sum(x * x)", "x=float32[1024]"]
BRIEFLY = ["--duration=0.1", "--warmup=0"]
MIX = [
    {"expr": "sum(x * k)", "inputs": {"x": "float32[64]", "k": 0.5}, "weight": 3},
    {"expr": "x + 1, sum(x)", "inputs": {"x": "int8[100001]"}},
    {"expr": "6 * 7"},
]


def save_mix(text):
    Path("mix.jsonl").write_bytes(text.encode())
    return ["load", "--mix=mix.jsonl"]


def test_the_figures_are_consistent():
    report = document(*SUM, "--duration=0.3", "--clients=3", "--depth=8")
    assert (report["errors"], report["errors_by_code"]) == (0, {})
    assert report["requests"] > 0
    rate = report["requests_per_second"]
    assert rate == pytest.approx(report["requests"] / report["seconds"])
    assert report["gigabytes_per_second"] == pytest.approx(rate * 4100 / 1e9)
    latencies = [report[f"{key}_us"] for key in ("p50", "p90", "p99", "p99_9", "p99_99", "max")]
    assert latencies[0] > 0
    assert latencies == sorted(latencies)
    assert sum(bar["requests"] for bar in report["histogram"]) == report["requests"]
    server = report["server"]
    assert 0 < server["compile_us"] + server["run_us"] + server["queue_us"] < report["mean_us"]
    assert 0 < server["launches"] < 1


def test_the_report_fits_a_screen():
    lines = output(*SUM, *BRIEFLY).splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert all(word in "".join(lines) for word in ("p99.99", "errors", "queue", "compile", "#"))


def test_every_request_of_a_fixed_rate_is_accounted_for():
    report = document("load", "x + 1", "x=1", "--clients=3", "--rate=200", "--duration=0.25")
    assert report["requests"] + report["unsent"] == 50


def test_a_poisson_rate_is_right_on_average():
    words = ["load", "1", "--clients=2", "--depth=64", "--rate=4000", "--duration=0.5"]
    report = document(*words, "--poisson")
    assert report["requests"] + report["unsent"] == pytest.approx(2000, abs=200)


def test_latency_counts_from_when_a_request_was_due():
    """No daemon keeps up, so the last request to be sent was due near the start."""
    report = document(*SUM, "--rate=1e9", "--duration=0.2")
    assert report["unsent"] > report["requests"]
    assert report["max_us"] > 0.2e6 * 0.99


@pytest.mark.parametrize("carrier", ["auto", "inline", "chunked", "shared", "resident"])
def test_each_carrier_gets_right_answers_and_moves_what_it_should(client, carrier):
    before = client.stats()
    words = [
        "load",
        "x * k, sum(x), e",
        "x=int32[300001]",
        "e=int8[0]",
        "k=3",
        "--depth=3",
        "--clients=2",
    ]
    report = document(*words, *BRIEFLY, f"--carrier={carrier}")
    assert report["errors"] == 0
    after = client.stats()
    for key, carriers in [("bytes_received", ("shared", "resident")), ("bytes_sent", ("shared",))]:
        tensors_on_the_socket = (after[key] - before[key]) // 1_200_004
        assert tensors_on_the_socket == (
            1 + 2 * (carrier == "resident") if carrier in carriers else 1 + report["requests"]
        )


def test_a_mix_is_drawn_by_weight_and_reported_by_line():
    lines = "\r\n".join(map(json.dumps, MIX))
    words = save_mix(f"\ufeff# As an editor may save it\r\n\r\n{lines}")
    report = document(*words, "--duration=0.3", "--depth=8", "--carrier=shared")
    assert report["errors"] == 0
    assert [entry["expr"] for entry in report["mix"]] == [entry["expr"] for entry in MIX]
    total = report["requests"]
    for entry, share in zip(report["mix"], [0.6, 0.2, 0.2], strict=True):
        assert entry["requests"] == pytest.approx(share * total, abs=3 * total**0.5)
    assert "x + 1, sum(x) (97.7 KiB)" in output(*words, *BRIEFLY)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no expressions"),
        ('{"expr": "1"}\nsum(x)', "line 2: expected one JSON object"),
        ('{"expr": "1", "wieght": 2}', "wieght"),
        ('{"expr": "1", "weight": 0}', "'weight'"),
        ('{"inputs": {}}', "expr"),
        ('{"expr": "x", "inputs": {"x": [1]}}', "input 'x'"),
        ('{"expr": "x", "inputs": {"x": "absent.npy"}}', "absent.npy"),
        ('{"expr": "1"}\n{"expr": "oops + 1"}', "'oops + 1'"),
    ],
)
def test_a_bad_mix_is_refused_with_its_cause(text, cause):
    assert cause in complaint(*save_mix(text))


def test_a_mix_that_cannot_be_read_is_not_taken_for_an_empty_one():
    assert "cannot read '.': Is a directory" in complaint("load", "--mix=.")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["load"], "missing an operand"),
        (["load", "1", "--mix=m"], "not both"),
        (["load", "1", "--poisson"], "--rate"),
        (["load", "1", "--carrier=pigeon"], "'pigeon'"),
        (["load", "1", "--clients=1,,2"], "''"),
        (["load", "1", "--rate=10,000"], "write a thousand as 1000"),
    ],
)
def test_misuse_is_named(words, cause):
    assert cause in complaint(*words, status=2)


def test_a_sweep_has_a_point_for_each_pair_of_values():
    words = [*SUM, *BRIEFLY, "--clients=1,3", "--rate=100,2e2"]
    points = [(point["clients"], point["rate"]) for point in document(*words)["sweep"]]
    assert points == [(1, 100), (1, 200), (3, 100), (3, 200)]
    rows = [line.split()[:2] for line in output(*words).splitlines()[-4:]]
    assert rows == [[str(clients), f"{rate:g}"] for clients, rate in points]


@pytest.mark.parametrize("count", [10, 1_000_000])
def test_replies_that_differ_are_errors_unless_they_may(count):
    words = ["load", f"uniform({count})", *BRIEFLY, "--json"]
    report = json.loads(run(*words, status=1).stdout)
    assert report["errors_by_code"] == {"wrong_answer": report["errors"]}
    assert document(*words, "--no-check")["errors"] == 0


def test_a_terminal_shows_progress_and_an_interrupt_still_reports():
    ours, theirs = pty.openpty()
    command = [COMMAND, *SUM, f"--duration={PATIENCE_S / 2}", "--warmup=0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs) as process:
        shown = bytearray()
        wait_until(lambda: shown.extend(os.read(ours, 4096)) or b"errors" in shown, "it shows")
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=PATIENCE_S)[0])
    os.close(ours)
    os.close(theirs)
    assert b"measuring" in shown
    assert report["seconds"] < PATIENCE_S / 2
    assert report["requests"] > 0
    assert not run(*SUM, "--duration=0.3").stderr


def test_a_thousand_connections_are_served():
    report = document(*SUM, "--clients=1000", "--rate=2000", "--duration=1", "--warmup=0")
    assert report["errors"] == 0
    assert report["requests"] + report["unsent"] == 2000
