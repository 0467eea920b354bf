"""Who is admitted as which account, and what SIGHUP changes."""

import hashlib
import os
import socket
import stat
from contextlib import ExitStack

import numpy as np
import pytest

from tests.support.daemon import Daemon, add_account, wait_until
from tests.support.expect import assert_serves, refused
from tests.support.rpc import MIB, Client, RpcError, resident

pytestmark = pytest.mark.backends("cpu")

ENDLESS = "sum(sin(arange(2 ** 40)))"
GROUP = 54321


@pytest.fixture
def served():
    with Daemon("cpu", "--loops=1", f"--max-device-memory={8 * MIB}", with_tcp=True) as started:
        yield started


def connect(daemon, token):
    client = Client(daemon.tcp_endpoint)
    client.call("hello", token=token)
    return client


def test_stats_show_only_the_accounts_own_work(served):
    other = add_account(served.accounts_path, "other")
    served.reload()
    with connect(served, served.token) as busy, connect(served, other) as idle:
        busy.put("/x", np.zeros(MIB, np.uint8))
        busy.eval("sum(x)", {"x": resident("/x")})
        own, others = busy.stats(), idle.stats()
    names = ("connections", "evals", "plans_built", "kernels_launched", "device_bytes_used")
    assert [own[name] for name in names] == [1, 1, 1, 1, MIB]
    assert [others[name] for name in names] == [1, 0, 0, 0, 0]
    assert (own["requests"], others["requests"]) == (3, 1)
    assert others["bytes_received"] < 100 < MIB < own["bytes_received"]


def test_a_removed_account_loses_its_connections_its_work_and_its_tensors(served):
    kept = add_account(served.accounts_path, "kept")
    served.reload()
    with connect(served, served.token) as revoked, connect(served, kept) as bystander:
        revoked.put("/x", np.zeros(3 * MIB, np.uint8))
        revoked.send("eval", expr=ENDLESS)
        revoked.stats()
        served.accounts_path.write_text(served.accounts_path.read_text().splitlines()[1])
        assert "reloaded the accounts" in served.reload()
        errors = revoked.errors_until_closed()
        assert [(error.code, "revoked" in error.message) for error in errors] == 2 * [
            ("unauthenticated", True)
        ]
        assert_serves(bystander)
    with Client(served.tcp_endpoint) as client, refused("unauthenticated", "no account"):
        client.call("hello", token=served.token)
    with served.connect() as owner:
        wait_until(lambda: fits(owner, 7 * MIB), "its memory is free")


def fits(client, size_bytes):
    try:
        client.put("probe", np.zeros(size_bytes, np.uint8))
    except RpcError:
        return False
    return True


def test_the_last_account_can_be_removed(served):
    with connect(served, served.token) as client:
        served.accounts_path.write_text("")
        served.reload()
        assert client.errors_until_closed()[0].code == "unauthenticated"
    with served.connect() as local, refused("unauthenticated"):
        local.call("hello", token=served.token)


def test_a_new_token_closes_the_old_ones_connections_and_keeps_the_tensors(served):
    with connect(served, served.token) as old:
        old.put("/x", np.int8(7))
        served.accounts_path.write_text(f"first sha256:{hashlib.sha256(b'new').hexdigest()}")
        served.reload()
        assert old.errors_until_closed()[0].code == "unauthenticated"
    with connect(served, "new") as new:
        assert new.get("/x") == 7


def test_a_bad_file_keeps_the_old_accounts(served):
    with connect(served, served.token) as client:
        served.accounts_path.write_text(f"first {served.token}\n")
        assert "kept the old accounts" in served.reload()
        served.accounts_path.unlink()
        assert "No such file" in served.reload()
        assert_serves(client)
    connect(served, served.token).close()
    assert served.token not in served.log()


def test_a_connection_changes_its_account_only_with_nothing_in_flight(served):
    with served.connect() as client:
        running = client.send("eval", expr=ENDLESS)
        with refused("invalid_argument", "in flight"):
            client.call("hello", token=served.token)
        client.notify("cancel", id=running)
        client.call("hello", token=served.token)
        client.send("eval", expr=ENDLESS)
        client.call("hello", token=served.token)


def test_silent_strangers_make_way_for_one_that_has_a_token(served):
    with connect(served, served.token) as early, ExitStack() as stack:
        oldest = stack.enter_context(Client(served.tcp_endpoint))
        for _ in range(300):
            stack.enter_context(socket.create_connection(served.tcp_endpoint))
        (error,) = oldest.errors_until_closed()
        assert (error.code, "128" in error.message) == ("resource_exhausted", True)
        with connect(served, served.token) as late:
            assert_serves(late)
        assert_serves(early)
        assert served.descriptor_count() < 200


def connect_as(daemon, user, group):
    """Only root can."""
    groups, own_group = os.getgroups(), os.getegid()
    try:
        os.setgroups([])
        os.setegid(group)
        os.seteuid(user)
        return daemon.connect()
    finally:
        os.seteuid(0)
        os.setegid(own_group)
        os.setgroups(groups)


@pytest.mark.skipif(os.geteuid() != 0, reason="acts as other users")
def test_a_group_is_admitted_with_an_account_for_each_user():
    daemon = Daemon("cpu", f"--socket-group={GROUP}", "--max-device-memory=8M", with_tcp=True)
    daemon.directory.chmod(0o711)
    daemon.accounts_path.write_text("uid:1002 device=1M\n")
    with daemon, ExitStack() as stack:
        assert stat.S_IMODE(daemon.socket_path.stat().st_mode) == 0o660
        with pytest.raises(PermissionError):
            connect_as(daemon, 1001, GROUP + 1)
        users = [stack.enter_context(connect_as(daemon, user, GROUP)) for user in (0, 1001, 1002)]
        for number, user in enumerate(users):
            assert user.call("list")["tensors"] == []
            user.put("/x", np.int8(number))
        quotas = [user.call("hello")["limits"]["device_bytes"] for user in users]
        assert quotas == [8 * MIB, 4 * MIB, MIB]
        with connect_as(daemon, 1001, GROUP) as again:
            assert again.get("/x") == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="acts as other users")
def test_without_a_group_only_the_owner_is_admitted(served):
    served.directory.chmod(0o711)
    with pytest.raises(PermissionError):
        connect_as(served, 1001, os.getegid())
