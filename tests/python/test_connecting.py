"""Addresses, tokens and TLS, with the command as the reference for each refusal."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

import fusewire
from tests.support.daemon import BUILD, Daemon
from tests.support.tls import certificate


@pytest.fixture
def runtime(monkeypatch):
    with tempfile.TemporaryDirectory() as directory:
        monkeypatch.setenv("XDG_RUNTIME_DIR", directory)
        yield Path(directory)


def assert_refused_as_in_c(kind):
    with pytest.raises(kind) as raised:
        fusewire.connect()
    command = subprocess.run([BUILD / "fusewire", "stats"], capture_output=True, text=True)
    assert command.returncode != 0 and str(raised.value) in command.stderr


def test_the_default_socket(runtime, backend):
    assert_refused_as_in_c(fusewire.Unavailable)
    directory = runtime / "fusewire"
    directory.mkdir(0o700)
    assert_refused_as_in_c(fusewire.Unavailable)
    with Daemon(backend, socket_path=directory / "socket"):
        with fusewire.connect() as gpu:
            assert gpu.eval("6 * 7") == 42
        directory.chmod(0o750)
        assert_refused_as_in_c(fusewire.PermissionDenied)
        directory.chmod(0o700)
        directory.symlink_to(directory.rename(runtime / "moved"))
        assert_refused_as_in_c(fusewire.PermissionDenied)


@pytest.mark.parametrize("address", ["localhost:1", "unix:", "tcp://:1", "tcp://127.0.0.1:65536"])
def test_bad_addresses(monkeypatch, address):
    monkeypatch.setenv("FUSEWIRE_ADDRESS", address)
    assert_refused_as_in_c(fusewire.InvalidArgument)


def test_plain_tcp_is_only_for_loopback(monkeypatch, networked):
    monkeypatch.setenv("FUSEWIRE_ADDRESS", networked.tcp_address.replace("127.0.0.1", "0.0.0.0"))
    assert_refused_as_in_c(fusewire.InvalidArgument)


def test_a_stopped_daemon_is_named_with_its_command(monkeypatch, backend):
    with Daemon(backend, with_tls=True) as daemon:
        addresses = daemon.address, daemon.tcp_address, daemon.tls_address
    for address in addresses:
        monkeypatch.setenv("FUSEWIRE_ADDRESS", address)
        assert_refused_as_in_c(fusewire.Unavailable)


def test_tokens(monkeypatch, networked):
    monkeypatch.setenv("FUSEWIRE_ADDRESS", networked.tcp_address)
    assert_refused_as_in_c(fusewire.Unauthenticated)
    monkeypatch.setenv("FUSEWIRE_TOKEN", "wrong")
    assert_refused_as_in_c(fusewire.Unauthenticated)
    monkeypatch.setenv("FUSEWIRE_TOKEN", f"{networked.token}\n")
    with fusewire.connect() as remote, fusewire.connect(networked.address) as local:
        remote.put(5, "/of-the-account")
        assert local.get("/of-the-account") == 5
        with pytest.raises(fusewire.Error, match="Unix"):
            remote.shared(3)
    with fusewire.connect(networked.address, token="") as stranger:
        assert stranger.list() == []


def test_a_certificate_must_be_trusted(monkeypatch, networked, tmp_path):
    monkeypatch.setenv("FUSEWIRE_ADDRESS", networked.tls_address)
    monkeypatch.setenv("FUSEWIRE_TOKEN", networked.token)
    assert_refused_as_in_c(fusewire.Unauthenticated)
    monkeypatch.setenv("FUSEWIRE_CA_FILE", str(certificate(tmp_path, stem="other").path))
    assert_refused_as_in_c(fusewire.Unauthenticated)
    with pytest.raises(fusewire.InvalidArgument, match="ca_file"):
        fusewire.connect(ca_file=tmp_path / "missing")
    monkeypatch.setenv("FUSEWIRE_CA_FILE", str(networked.certificate.path))
    fusewire.connect(networked.tls_address.replace("127.0.0.1", "localhost")).close()
    monkeypatch.delenv("FUSEWIRE_CA_FILE")
    monkeypatch.setenv("SSL_CERT_FILE", str(networked.certificate.path))  # The system's store.
    fusewire.connect().close()


def test_a_certificate_must_name_the_host(backend):
    daemon = Daemon(backend, with_tls=True)
    made = certificate(daemon.directory, "DNS:elsewhere.test")
    with daemon, pytest.raises(fusewire.Unauthenticated, match="mismatch"):
        fusewire.connect(daemon.tls_address, token=daemon.token, ca_file=made.path)


def test_tls_to_a_plain_port_fails(networked):
    with pytest.raises(fusewire.Unavailable, match="handshake"):
        fusewire.connect(networked.tcp_address.replace("tcp", "tls"), token=networked.token)


def test_a_lost_connection_is_never_retried(fresh_daemon):
    with fusewire.connect(fresh_daemon.address) as gpu:
        gpu.hello()
        fresh_daemon.kill()
        fresh_daemon.start()
        for _ in range(2):
            with pytest.raises(fusewire.Unavailable, match="closed the connection"):
                gpu.put(1, "/written")
    with fusewire.connect(fresh_daemon.address) as gpu:
        assert gpu.list() == []


def test_closing_or_forgetting_a_client_frees_its_descriptors(way):
    before = len(list(Path(f"/proc/{os.getpid()}/fd").iterdir()))
    fusewire.connect(**way).hello()
    with fusewire.connect(**way) as gpu:
        gpu.hello()
    gpu.close()
    assert len(list(Path(f"/proc/{os.getpid()}/fd").iterdir())) <= before
    with pytest.raises(fusewire.Unavailable, match="closed"):
        gpu.eval("1")
