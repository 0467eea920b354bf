"""TLS listeners, and how the command checks them."""

import json
import os
import socket
import ssl
import subprocess

import numpy as np
import pytest

from tests.support.daemon import BUILD, PATIENCE_S, Daemon
from tests.support.data import sample
from tests.support.expect import assert_same_bits, assert_serves, refused
from tests.support.rpc import MIB, Client, inline, pack_request
from tests.support.tls import certificate

pytestmark = pytest.mark.backends("cpu")


@pytest.fixture(scope="module")
def served():
    with Daemon("cpu", with_tls=True) as started:
        yield started


def connect(daemon):
    client = Client(daemon.endpoint("tls"), tls=daemon.certificate.client_context())
    client.call("hello", token=daemon.token)
    return client


def run(daemon, *arguments, **variables):
    environment = {
        **os.environ,
        "FUSEWIRE_ADDRESS": daemon.tls_address,
        "FUSEWIRE_TOKEN": daemon.token,
        "FUSEWIRE_CA_FILE": str(daemon.certificate.path),
        **variables,
    }
    command = [BUILD / "fusewire", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, timeout=PATIENCE_S)
    return (done.stdout + done.stderr).decode()


def test_a_token_is_needed_all_the_same(served):
    context = served.certificate.client_context()
    with Client(served.endpoint("tls"), tls=context) as client, refused("unauthenticated"):
        client.call("list")


@pytest.mark.parametrize("size", [0, 1, 16 * 1024 - 70, 64 * 1024, 3 * MIB + 1, 20 * MIB])
def test_tensors_of_any_size_go_both_ways(served, size, tmp_path):
    x = sample("int8", size)
    with connect(served) as client:
        assert_same_bits(client.eval("~x", {"x": x})[0], ~x)
    np.save(tmp_path / "x.npy", x)
    assert run(served, "eval", "~x", f"x={tmp_path}/x.npy", "-o", tmp_path / "y.npy") == ""
    assert_same_bits(np.load(tmp_path / "y.npy"), ~x)


def test_pipelined_requests_are_answered_however_records_cut_them(served):
    arrays = [sample("int8", 997 * number) for number in range(200)]
    requests = [
        pack_request(100 + number, "eval", {"expr": "~x", "inputs": {"x": inline(x)}})
        for number, x in enumerate(arrays)
    ]
    with connect(served) as client:
        client.send_bytes(b"".join(requests))
        for number, x in enumerate(arrays):
            assert_same_bits(client.receive(100 + number)["outputs"][0], ~x)


@pytest.mark.parametrize("shape", ["16", "300000"])
def test_the_library_pipelines_without_an_error(served, shape):
    options = ["--clients=2", "--depth=16", "--duration=0.3", "--json"]
    report = json.loads(run(served, "load", "x + 1", f"x=float32[{shape}]", *options))
    assert report["errors"] == 0
    assert report["requests_per_second"] > 0


def test_the_command_checks_the_signer_and_the_host(served, tmp_path):
    by_name = served.tls_address.replace("127.0.0.1", "localhost")
    assert run(served, "eval", "6 * 7", FUSEWIRE_ADDRESS=by_name) == "42\n"
    assert "FUSEWIRE_CA_FILE" in run(served, "eval", "1", FUSEWIRE_CA_FILE="")
    other = certificate(tmp_path, stem="other")
    assert "not trusted" in run(served, "eval", "1", FUSEWIRE_CA_FILE=str(other.path))
    assert "No such file" in run(served, "eval", "1", FUSEWIRE_CA_FILE=str(tmp_path / "none"))

    with Daemon("cpu", with_tls=True) as daemon:
        certificate(daemon.directory, "DNS:elsewhere.example")
        daemon.reload()
        by_name = daemon.tls_address.replace("127.0.0.1", "localhost")
        assert "IP address mismatch" in run(daemon, "eval", "1")
        assert "hostname mismatch" in run(daemon, "eval", "1", FUSEWIRE_ADDRESS=by_name)


def test_the_wrong_scheme_is_an_error_and_the_daemon_serves_on(served):
    plain = served.tls_address.replace("tls:", "tcp:")
    assert plain in run(served, "eval", "1", FUSEWIRE_ADDRESS=plain)
    assert "TLS failed" in served.log()
    secure = served.tcp_address.replace("tcp:", "tls:")
    assert "TLS handshake" in run(served, "eval", "1", FUSEWIRE_ADDRESS=secure)
    old = served.certificate.client_context()
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        Client(served.endpoint("tls"), tls=old)
    assert run(served, "eval", "6 * 7") == "42\n"
    assert served.token not in served.log()


def test_a_new_certificate_serves_new_connections_and_a_bad_one_is_not_taken():
    with Daemon("cpu", with_tls=True) as daemon, connect(daemon) as early:
        old_context = daemon.certificate.client_context()
        certificate(daemon.directory)
        assert "reloaded the certificate" in daemon.reload()
        with pytest.raises(ssl.SSLCertVerificationError):
            Client(daemon.endpoint("tls"), tls=old_context)

        stray_key = certificate(daemon.directory, stem="stray").key_path.read_text()
        for content in (stray_key, "not a key"):
            daemon.certificate.key_path.write_text(content)
            assert "kept the old certificate: --tls-key" in daemon.reload()
        with connect(daemon) as late:
            assert_serves(late)
        assert_serves(early)


def test_a_bad_certificate_stops_the_start(served, tmp_path):
    command = [
        *(BUILD / "fusewired", "--listen=tls://127.0.0.1:0", f"--accounts={served.accounts_path}"),
        *(f"--tls-cert={tmp_path}/none", f"--tls-key={served.certificate.key_path}"),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 2
    assert "--tls-cert" in done.stderr


def test_stopping_answers_what_was_sent_and_waits_for_no_idle_peer():
    with (
        Daemon("cpu", with_tls=True) as daemon,
        connect(daemon) as client,
        connect(daemon),
        socket.create_connection(daemon.endpoint("tls")),
    ):
        sent = [client.send("eval", expr=f"{number} + 1") for number in range(50)]
        daemon.terminate()
        assert [client.receive(each)["outputs"][0] for each in sent] == list(range(1, 51))
        daemon.wait()


def test_a_plain_client_is_told_that_the_port_may_take_tls(served):
    plain = served.tls_address.replace("tls:", "tcp:")
    assert "write tls://" in run(served, "list", FUSEWIRE_ADDRESS=plain)


def test_a_refused_upload_ends_early():
    with Daemon("cpu", "--max-device-memory=16M", with_tls=True) as small, connect(small) as other:
        assert "device memory" in run(small, "put", "/x", "int8[200000000]")
        assert other.stats()["bytes_received"] < 100 * MIB
