"""TCP listeners, and the accounts whose tokens they need."""

import hashlib
import os
import socket
import stat
import subprocess

import numpy as np
import pytest

from tests.support.daemon import BUILD, PATIENCE_S, Daemon, add_account, wait_until
from tests.support.data import sample
from tests.support.expect import assert_same_bits, assert_serves, refused
from tests.support.rpc import MIB, Client, resident


@pytest.fixture(scope="module")
def served(backend):
    with Daemon(backend, with_tcp=True) as started:
        yield started


@pytest.fixture
def stranger(served):
    with Client(served.tcp_endpoint) as client:
        yield client


def refusal(*options):
    """What a daemon that will not start says."""
    command = [BUILD / "fusewired", "--device=cpu", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr


def test_nothing_is_served_before_a_hello_with_a_token(served, stranger):
    for method in ("stats", "list", "hello", "nonsense"):
        with refused("unauthenticated", "token"):
            stranger.call(method)
    for token in ("", served.token[:-1], served.token + "0"):
        with refused("unauthenticated", "no account"):
            stranger.call("hello", token=token)
    with refused("unauthenticated", "4 KiB"):
        stranger.call("hello", token="x" * 5000)
    assert stranger.call("hello", token=served.token)["protocol"] == 1
    assert_serves(stranger)
    assert served.token not in served.log()


def test_large_requests_may_follow_the_hello_without_waiting(served, stranger):
    x = sample("float32", 3 * MIB + 1)
    stranger.send("hello", token=served.token)
    assert_same_bits(stranger.eval("-x", {"x": x})[0], -x)


def test_shared_memory_needs_a_unix_socket(served, stranger):
    stranger.call("hello", token=served.token)
    with refused("invalid_argument", "Unix socket"):
        stranger.call("alloc", bytes=16)


@pytest.mark.backends("cpu")
def test_a_peer_that_gives_no_token_is_turned_away(served, stranger):
    with Client(served.tcp_endpoint) as known:
        known.call("hello", token=served.token)
        (error,) = stranger.errors_until_closed()
        assert (error.code, "10 s" in error.message) == ("unauthenticated", True)
        assert_serves(known)


def test_closing_cancels_what_has_not_committed(served):
    with served.connect() as watcher, Client(served.tcp_endpoint) as client:
        for connection in (watcher, client):
            connection.call("hello", token=served.token)
        client.put("/x", np.int8(3))
        launched = watcher.stats()["kernels_launched"]
        client.send("eval", expr="sum(sin(arange(2 ** 40)))", into=[resident("/x")])
        wait_until(lambda: watcher.stats()["kernels_launched"] > launched, "the work starts")
        client.close()
        assert watcher.get("/x") == 3


def test_each_account_has_its_own_shared_names(backend):
    daemon = Daemon(backend, with_tcp=True)
    tokens = [daemon.token, add_account(daemon.accounts_path, "second")]
    with daemon, daemon.connect() as owner:
        owner.put("/x", np.int8(-1))
        for number, token in enumerate(tokens):
            with Client(daemon.tcp_endpoint) as client:
                client.call("hello", token=token)
                assert client.call("list")["tensors"] == []
                client.put("/x", np.int8(number))
        assert owner.get("/x") == -1
        with daemon.connect() as local:
            with refused("unauthenticated"):
                local.call("hello", token="wrong")
            local.call("hello", token=tokens[1])
            assert local.get("/x") == 1


def test_the_command_takes_its_token_from_the_environment(served):
    def run(address, token):
        environment = {**os.environ, "FUSEWIRE_ADDRESS": address, "FUSEWIRE_TOKEN": token}
        command = [BUILD / "fusewire", "eval", "6 * 7"]
        done = subprocess.run(command, env=environment, capture_output=True, timeout=PATIENCE_S)
        return (done.stdout + done.stderr).decode()

    assert run(served.tcp_address, served.token) == "42\n"
    assert (
        run(served.tcp_address.replace("127.0.0.1", "localhost"), served.token + "\r\n") == "42\n"
    )
    assert "set FUSEWIRE_TOKEN" in run(served.tcp_address, "")
    assert "no account" in run(served.tcp_address, "guess")


@pytest.mark.backends("cpu")
def test_a_port_that_is_taken_is_an_error(served):
    command = [
        BUILD / "fusewired",
        f"--listen={served.tcp_address}",
        f"--accounts={served.accounts_path}",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 1
    assert served.tcp_address in done.stderr


@pytest.mark.backends("cpu")
def test_ipv6_loopback_is_served():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    with Daemon("cpu", "--listen=tcp://[::1]:0", with_tcp=True) as daemon:
        port = int(daemon.log().partition("tcp://[::1]:")[2].partition("'")[0])
        with Client(("::1", port)) as client:
            client.call("hello", token=daemon.token)
            assert_serves(client)


@pytest.mark.backends("cpu")
def test_the_accounts_file_is_private_and_holds_only_digests(tmp_path):
    path = tmp_path / "accounts"
    tokens = {name: add_account(path, name) for name in ("web", "batch-2")}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.read_text().splitlines() == [
        f"{name} sha256:{hashlib.sha256(token.encode()).hexdigest().upper()}"
        for name, token in tokens.items()
    ]
    before = path.read_text()
    assert "already an account 'web'" in refusal(f"--accounts={path}", "--add-account=web")
    assert "letters" in refusal(f"--accounts={path}", "--add-account=a\nb")
    assert path.read_text() == before


@pytest.mark.backends("cpu")
def test_an_accounts_file_may_be_edited_by_hand():
    daemon = Daemon("cpu", with_tcp=True)
    digest = hashlib.sha256(b"chosen").hexdigest()
    daemon.accounts_path.write_bytes(
        f"\ufeff# Ours\r\n\r\n  a\tsha256:{digest} # no newline".encode()
    )
    tokens = ["chosen", add_account(daemon.accounts_path, "b")]
    with daemon, Client(daemon.tcp_endpoint) as client:
        for token in tokens:
            client.call("hello", token=token)


@pytest.mark.backends("cpu")
@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [
        ("\nweb fw_SECRET\n", 0o600, "line 2: expected NAME sha256:DIGEST"),
        ("web sha256:abcd\n", 0o600, "line 1: expected"),
        (f"web sha256:{'0' * 66}\n", 0o600, "line 1: expected"),
        (f"web sha256:{'0' * 64} extra\n", 0o600, "line 1: expected"),
        (f"web sha256:{'0' * 64} fw_SECRET=1\n", 0o600, "line 1: expected a quota"),
        ("* device=lots\n", 0o600, "line 1: device= takes a size"),
        ("* names=1K\n", 0o600, "line 1: names= takes a whole number"),
        ("uid:7 host=1G host=2G\n", 0o600, "line 1: host= is given twice"),
        ("uid:7\nuid:007\n", 0o600, "line 2: there is already"),
        ("uid:root\n", 0o600, "line 1: uid: takes a number"),
        (f"web sha256:{'0' * 64}\n" * 2, 0o600, "line 2: there is already"),
        (f"web sha256:{'0' * 64}\n", 0o666, "anyone may write"),
        ("# nobody\n", 0o600, "empty"),
    ],
)
def test_a_bad_accounts_file_is_refused_with_its_cause(tmp_path, content, mode, cause):
    path = tmp_path / "accounts"
    path.write_text(content)
    path.chmod(mode)
    said = refusal(f"--accounts={path}", "--listen=tcp://127.0.0.1:0")
    assert cause in said
    assert "SECRET" not in said
