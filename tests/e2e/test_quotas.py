"""What one account may hold, and that the others go on when it has all of that."""

from contextlib import contextmanager

import numpy as np
import pytest

from tests.support.daemon import Daemon, add_account, wait_until
from tests.support.expect import assert_same_bits, assert_serves, refused
from tests.support.rpc import MIB, Chunked, Client, inline, pack_request, resident

pytestmark = pytest.mark.backends("cpu")

ENDLESS = "sum(sin(arange(2 ** 40)))"


@contextmanager
def serving(*quotas, options=()):
    """Gives a daemon whose `token` is that of an account with these quotas."""
    daemon = Daemon("cpu", *options, with_tcp=True)
    daemon.token = add_account(daemon.accounts_path, "held", *quotas)
    with daemon:
        yield daemon


def member(daemon):
    client = daemon.connect()
    client.call("hello", token=daemon.token)
    return client


def ones(size_bytes):
    return np.ones(size_bytes, np.uint8)


def test_by_default_an_account_has_half_and_the_owner_all():
    options = [f"--max-{kind}-memory=64M" for kind in ("device", "shared", "host")]
    names = ("device_bytes", "shared_bytes", "host_bytes")

    def limits(client):
        with client:
            return [client.call("hello")["limits"][name] // MIB for name in names]

    with serving("shared=1T", options=options) as daemon:
        assert limits(daemon.connect()) == [64, 64, 64]
        assert limits(member(daemon)) == [32, 64, 32]
        with daemon.accounts_path.open("a") as file:
            file.write("* device=8M shared=8M\n")
        daemon.reload()
        assert limits(daemon.connect()) == [64, 64, 64]
        assert limits(member(daemon)) == [8, 64, 32]


def test_device_memory():
    with serving("device=4M") as daemon, member(daemon) as held, daemon.connect() as other:
        with refused("resource_exhausted", "device quota is 4194304"):
            held.put("x", ones(5 * MIB))
        held.put("/x", ones(3 * MIB))
        with member(daemon) as sibling, refused("resource_exhausted", "device quota"):
            sibling.eval("-x", {"x": resident("/x")}, into=[resident("y")])
        other.put("x", ones(5 * MIB))

        daemon.accounts_path.write_text(daemon.accounts_path.read_text().replace("=4M", "=1M"))
        daemon.reload()
        with refused("resource_exhausted", "device quota"):
            held.put("y", ones(16))
        assert_same_bits(held.get("/x"), ones(3 * MIB))


def test_a_run_waits_for_its_accounts_memory_and_holds_up_no_other_account():
    with serving("device=4M") as daemon, member(daemon) as held, daemon.connect() as other:
        filling = f"arange({3 * MIB // 8})"
        holder = held.send("eval", expr=f"{filling} + {ENDLESS}", into=[resident("a")])
        wait_until(lambda: held.stats()["device_bytes_used"] > 0, "it runs")
        waiter = held.send("eval", expr=filling, into=[resident("b")])
        wait_until(lambda: held.stats()["plans_built"] == 2, "the second is planned")
        other.eval(filling, into=[resident("c")])
        held.notify("cancel", id=holder)
        assert held.receive(waiter)["outputs"][0]["name"] == "b"


def test_shared_memory_and_regions():
    with (
        serving("shared=1M", "regions=2") as daemon,
        member(daemon) as held,
        member(daemon) as sibling,
        daemon.connect() as other,
    ):
        region = held.alloc(MIB // 2)
        with refused("resource_exhausted", "shared quota"):
            sibling.alloc(MIB)
        sibling.alloc(1)
        with refused("resource_exhausted", "quota of 2 regions"):
            sibling.alloc(1)
        other.alloc(2 * MIB)
        held.call("free", region=region.number)
        sibling.alloc(MIB // 2)


def test_connections():
    with serving("connections=2") as daemon, member(daemon) as first:
        with member(daemon), Client(daemon.tcp_endpoint) as third:
            with refused("resource_exhausted", "quota of 2 connections"):
                third.call("hello", token=daemon.token)
            first.call("hello", token=daemon.token)
        wait_until(lambda: first.stats()["connections"] == 1, "the second has left")
        member(daemon).close()


def test_names_count_shared_and_private_together():
    with serving("names=3") as daemon, member(daemon) as held:
        with member(daemon) as sibling:
            sibling.put("a", ones(0))
            held.put("/b", ones(0))
            held.put("c", ones(0))
            with refused("resource_exhausted", "quota of 3 names"):
                held.eval("1, 2", into=[resident("c"), resident("/d")])
            assert held.get("c").size == 0
            held.put("/b", ones(1))
        wait_until(lambda: held.stats()["connections"] == 1, "the other has left")
        held.put("/d", ones(0))


def test_host_memory_refuses_large_messages_and_lets_chunks_through():
    x = ones(24 * MIB)
    with serving("host=8M") as daemon, member(daemon) as held:
        with refused("resource_exhausted", "host quota of 8388608"):
            held.eval("sum(x)", {"x": inline(x)})
        with refused("resource_exhausted", "host quota"):
            held.eval("sum(x)", {"x": Chunked(x, 12 * MIB)})
        held.put("x", x)
        with refused("resource_exhausted", "host quota"):
            held.call("get", name="x")
        assert_same_bits(held.get("x"), x)


def test_a_connection_waits_for_host_memory_that_it_will_itself_give_back():
    x = ones(MIB)
    with serving("host=8M") as daemon, member(daemon) as held:
        sent = [held.send("eval", expr="sum(sin(x) > 0)", inputs={"x": x}) for _ in range(40)]
        assert all(held.receive(each)["outputs"] == [MIB] for each in sent)


def test_what_is_read_ahead_gets_no_request_refused():
    x = ones(MIB)
    with serving("host=8M", "device=4M") as daemon, member(daemon) as held:
        holder = held.send("eval", expr=f"{ENDLESS} + sum(x)", inputs={"x": Chunked(ones(3 * MIB))})
        sent = [held.send("eval", expr="~x", inputs={"x": Chunked(x)}) for _ in range(6)]
        held.notify("cancel", id=holder)
        for each in sent:
            assert_same_bits(held.receive(each)["outputs"][0], ~x)


def test_stalled_messages_fill_only_their_accounts_host_memory():
    request = pack_request(1, "eval", {"expr": "sum(x)", "inputs": {"x": inline(ones(7 * MIB))}})
    with (
        serving("host=8M") as daemon,
        member(daemon) as stalled,
        member(daemon) as sibling,
        daemon.connect() as other,
    ):
        stalled.send_bytes(request[:-1])
        wait_until(lambda: sibling.stats()["host_bytes_used"] >= 7 * MIB, "it has arrived")
        with refused("resource_exhausted", "host quota"):
            sibling.eval("sum(x)", {"x": ones(3 * MIB)})
        assert_serves(sibling)
        assert sibling.eval(f"ones({MIB}, uint8)")[0].sum() == MIB
        assert other.eval("sum(x)", {"x": ones(3 * MIB)}) == [3 * MIB]
        stalled.close()
        wait_until(lambda: sibling.stats()["host_bytes_used"] == 0, "it is given back")


def test_plans_in_use_count_as_host_memory():
    with serving("host=1M") as daemon, member(daemon) as held:
        with refused("resource_exhausted", "host quota"):
            held.eval("stack(unstack(arange(3000))[::-1])")
        assert_serves(held)


def test_requests_that_share_a_plan_pay_for_it_once():
    expr = "stack(unstack(arange(300))[::-1]), " + ENDLESS
    with serving("host=16M") as daemon, member(daemon) as held, member(daemon) as sibling:
        requests = [held.send("eval", expr=expr) for _ in range(100)]
        wait_until(lambda: sibling.stats()["kernels_launched"] > 0, "the first one runs")
        for request in requests:
            assert sibling.stats()["host_bytes_used"] > 0
            held.notify("cancel", id=request)
            with refused("cancelled"):
                held.receive(request)
        wait_until(lambda: sibling.stats()["host_bytes_used"] == 0, "it is given back")
