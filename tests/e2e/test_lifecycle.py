"""Many clients, requests that end early, and a daemon's start and stop."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.daemon import Daemon, DaemonError, wait_until
from tests.support.data import sample
from tests.support.expect import assert_same_bits, assert_serves, on_every_backend, refused
from tests.support.oracle import check
from tests.support.rpc import MIB, Client, RpcError, described, pack_request, resident

X = sample("float32", 4, 6)
ENDLESS = "sum(sin(arange(2 ** 40)))"
LARGE = {"dtype": "uint8", "shape": [8 * MIB], "chunked": True}


def start_transfer(client, name="x", **options):
    """Leaves a request that would replace `name` waiting for the rest of its chunks."""
    request = client.send("eval", expr="x", inputs={"x": LARGE}, into=[resident(name)], **options)
    client.send_chunk(request, "x", bytes(MIB))
    return request


def bytes_used(client):
    return client.stats()["device_bytes_used"]


def run_a_client(socket_path, seed):
    with Client(socket_path) as client:
        for turn in range(10):
            x = sample("float32", 20 + seed, 256, seed=turn)
            check(client, ["sum(x * k)", "softmax(x * k, axis=1)"][turn % 2], x=x, k=seed + 0.5)
    return seed


@on_every_backend
def test_twelve_client_processes_all_get_right_answers(daemon):
    seeds = list(range(12))
    with ProcessPoolExecutor(len(seeds), multiprocessing.get_context("spawn")) as pool:
        assert list(pool.map(run_a_client, [daemon.socket_path] * len(seeds), seeds)) == seeds


@on_every_backend
def test_concurrent_updates_are_atomic_and_never_lost(fresh_daemon):
    inputs = {"a": resident("/a"), "b": resident("/b")}
    adding = [{"name": name, "add": True} for name in ("/b", "/a")]

    def update(_):
        with fresh_daemon.connect() as client:
            updates, reads = [], []
            for _ in range(25):
                updates += [
                    client.send(
                        "eval", expr="a + 1, b - 1", inputs=inputs, into=[*inputs.values()]
                    ),
                    client.send("eval", expr="-x, x", inputs={"x": np.full(99, 2)}, into=adding),
                ]
                reads.append(client.send("eval", expr="any(a + b)", inputs=inputs))
            for request in updates:
                client.receive(request)
            assert not any(client.receive(request)["outputs"][0] for request in reads)

    with fresh_daemon.connect() as client, ThreadPoolExecutor(6) as pool:
        for name in ("/a", "/b"):
            client.put(name, np.zeros(99, np.int64))
        list(pool.map(update, range(6)))
        assert_same_bits(client.get("/a"), np.full(99, 6 * 25 * 3))


def test_a_stalled_transfer_holds_up_no_other_client(daemon, client):
    client.put("/stalled", X)
    with daemon.connect() as stalled:
        start_transfer(stalled, "/stalled")
        assert_same_bits(client.get("/stalled"), X)
        client.call("drop", name="/stalled")


def test_cancel_ends_a_transfer_and_changes_nothing(client):
    client.put("x", X)
    request = start_transfer(client)
    client.notify("cancel", id=request)
    client.send_chunk(request, "x", bytes(7 * MIB))
    with refused("cancelled"):
        client.receive(request)
    assert_same_bits(client.get("x"), X)


def test_a_deadline_ends_a_transfer_and_changes_nothing(client):
    client.put("x", X)
    with refused("deadline_exceeded"):
        client.receive(start_transfer(client, deadline_ms=20))
    assert_same_bits(client.get("x"), X)


@on_every_backend
def test_an_update_is_applied_exactly_when_its_cancel_came_too_late(client):
    client.put("count", np.zeros(1000, np.int64))
    committed = 0
    for turn in range(60):
        request = client.send(
            "eval", expr="x + 1", inputs={"x": resident("count")}, into=[resident("count")]
        )
        for _ in range(turn % 4):
            client.call("hello")
        client.notify("cancel", id=request)
        try:
            client.receive(request)
            committed += 1
        except RpcError as error:
            assert error.code == "cancelled"
    assert_same_bits(client.get("count"), np.full(1000, committed))


def test_cancel_and_deadlines_stop_work_that_would_take_hours(client):
    with refused("deadline_exceeded"):
        client.eval(ENDLESS, deadline_ms=50)
    launched = client.stats()["kernels_launched"]
    request = client.send("eval", expr=ENDLESS)
    wait_until(lambda: client.stats()["kernels_launched"] > launched, "the work starts")
    client.notify("cancel", id=request)
    with refused("cancelled"):
        client.receive(request)
    assert_serves(client)


def test_requests_in_flight_are_limited_and_have_distinct_ids(client):
    first = client.send("eval", expr=ENDLESS, into=[resident("x")])
    waiting = [client.send("get", name="x") for _ in range(1023)]
    with refused("resource_exhausted", "1024"):
        client.get("x")
    client.send_bytes(pack_request(first, "hello", {}))
    with refused("invalid_argument", "in flight"):
        client.receive(first)
    client.notify("cancel", id=first)
    for request in waiting:
        with refused("not_found"):
            client.receive(request)


@pytest.mark.backends("cpu")
def test_waiting_for_memory_does_not_hold_up_the_cancel_that_would_end_it():
    x = np.ones(5 * MIB, np.uint8)
    with (
        Daemon("cpu", "--max-device-memory", str(8 * MIB)) as daemon,
        Client(daemon.socket_path, timeout_s=5) as client,
    ):
        holder = client.send("eval", expr=f"sum(x) + {ENDLESS}", inputs={"x": x})
        waiter = client.send("eval", expr="sum(x)", inputs={"x": x})
        client.notify("cancel", id=holder)
        assert client.receive(waiter)["outputs"] == [x.size]


@pytest.mark.backends("cpu")
@pytest.mark.parametrize("with_tls", [False, True])
def test_cancels_are_heard_behind_several_waiting_uploads_and_the_rest_go_on(with_tls):
    arrays = [np.full(5 * MIB + number, number, np.uint8) for number in range(4)]
    with Daemon("cpu", "--max-device-memory", str(16 * MIB), with_tls=True) as daemon:
        context = daemon.certificate.client_context() if with_tls else None
        with Client(daemon.endpoint("tls" if with_tls else "tcp"), tls=context) as client:
            client.call("hello", token=daemon.token)
            holder = client.send("eval", expr=f"sum(x) + {ENDLESS}", inputs={"x": arrays[0]})
            waiters = [client.send("eval", expr="sum(x)", inputs={"x": x}) for x in arrays]
            for cancelled in (waiters[1], waiters[0]):
                client.notify("cancel", id=cancelled)
            for cancelled in waiters[:2]:
                with refused("cancelled"):
                    client.receive(cancelled)
            client.notify("cancel", id=holder)
            for waiter, x in zip(waiters[2:], arrays[2:], strict=True):
                assert client.receive(waiter)["outputs"] == [x.sum()]


@pytest.mark.backends("cpu")
def test_a_burst_of_slow_calls_shares_its_loop():
    with Daemon("cpu", "--loops=1") as daemon, daemon.connect() as hog, daemon.connect() as other:
        hog.eval("unstack(arange(1000))", into=[resident(f"/{number}") for number in range(1000)])
        counts = [other.stats()["requests"]]
        hog.send_bytes(b"".join(pack_request(100 + number, "list", {}) for number in range(1000)))
        while counts[-1] < counts[0] + 1000:
            counts.append(other.stats()["requests"])
        assert len(counts) > 5


@on_every_backend
def test_a_client_that_leaves_frees_all_that_it_held(fresh_daemon):
    with fresh_daemon.connect() as watcher:
        with fresh_daemon.connect() as leaver:
            leaver.put("private", np.zeros(MIB, np.uint8))
            for _ in range(8):
                leaver.send("get", name="private", chunked=True)
                leaver.send("eval", expr="x[:999] + 1", inputs={"x": resident("private")})
            start_transfer(leaver, "/never")
            assert bytes_used(watcher) >= MIB
        wait_until(lambda: bytes_used(watcher) == 0, "all memory is free")
        assert watcher.call("list") == {"tensors": []}


@on_every_backend
def test_sigterm_finishes_the_work_in_flight(fresh_daemon, backend):
    count = {"shim": 200_000, "cpu": 20_000_000, "cuda": 1_000_000_000}[backend]
    with fresh_daemon.connect() as client, fresh_daemon.connect():
        pending = [client.send("eval", expr=f"sum(arange({count}) + {k})") for k in range(4)]
        client.call("hello")  # Once this is answered, the requests before it have been read.
        fresh_daemon.terminate()
        for k, request in enumerate(pending):
            assert client.receive(request)["outputs"] == [count * (count - 1) // 2 + count * k]
        fresh_daemon.wait()
    assert not fresh_daemon.socket_path.exists()


def test_sigterm_lets_a_transfer_finish(fresh_daemon):
    x = np.ones(4 * MIB, np.uint8)
    with fresh_daemon.connect() as client:
        request = client.send(
            "eval", expr="sum(x)", inputs={"x": {**described(x), "chunked": True}}
        )
        # More than a socket holds, so by the end the daemon has read the request.
        client.send_chunk(request, "x", x[1:].data)
        fresh_daemon.terminate()
        wait_until(lambda: not fresh_daemon.socket_path.exists(), "the daemon stops listening")
        client.send_chunk(request, "x", x[:1].data)
        assert client.receive(request)["outputs"] == [x.size]
    fresh_daemon.wait()


def test_a_stale_socket_is_replaced_by_a_new_instance(fresh_daemon):
    with fresh_daemon.connect() as client:
        instance = client.call("hello")["instance"]
    fresh_daemon.kill()
    assert fresh_daemon.socket_path.exists()
    fresh_daemon.start()
    with fresh_daemon.connect() as client:
        assert client.call("hello")["instance"] != instance


def test_a_socket_that_another_daemon_holds_is_an_error(daemon, backend):
    with (
        pytest.raises(DaemonError, match=str(daemon.socket_path)),
        Daemon(backend, socket_path=daemon.socket_path),
    ):
        pass
    with daemon.connect() as client:
        assert_serves(client)


def test_a_file_in_the_place_of_the_socket_is_left_alone(daemon, backend):
    path = daemon.directory / "notes"
    path.write_text("precious")
    with pytest.raises(DaemonError, match=str(path)), Daemon(backend, socket_path=path):
        pass
    assert path.read_text() == "precious"


def test_a_daemon_listens_on_every_address(daemon, backend):
    path = daemon.directory / "second"
    with Daemon(backend, "--listen", f"unix:{path}") as double:
        wait_until(path.exists, "the second socket exists")
        with double.connect() as first, Client(path) as second:
            first.put("/x", X)
            assert_same_bits(second.get("/x"), X)
