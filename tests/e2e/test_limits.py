"""Each limit at its very edge, and small requests that cost much, under caps on memory and time.

The caps are a few times what the daemon needs. They catch a blow-up, not a slowdown.
"""

import itertools
import os
import select
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import msgpack
import numpy as np
import pytest

from tests.support.daemon import PATIENCE_S, Daemon, wait_until
from tests.support.expect import assert_same_bits, assert_serves, refused
from tests.support.rpc import MIB, NOTIFICATION, Client, inline, pack_request, resident

pytestmark = pytest.mark.backends("cpu")

INVALID, EXHAUSTED = "invalid_argument", "resource_exhausted"
ENDLESS = {"expr": "sum(sin(arange(2 ** 40)))", "into": [resident("x")]}
REQUEST_ID = 1_000_000
X = np.arange(8)

LIMITS = {
    "message_bytes": 256 * MIB,
    "message_values": 2**21,
    "message_depth": 32,
    "expression_bytes": MIB,
    "nesting": 200,
    "nodes": 65_536,
    "inputs": 1024,
    "outputs": 1024,
    "name_bytes": 255,
    "rank": 16,
    "requests_in_flight": 1024,
    "regions": 256,
    "unsent_bytes": 256 * MIB,
    "hello_ms": 10_000,
    "stall_ms": 60_000,
    "deadline_ms": 600_000,
}


@contextmanager
def capped(*options, memory_mib=64, processor_s=2, backend="cpu", **settings) -> Iterator[Daemon]:
    """A new daemon, which must stay under the caps and in the end still serve."""
    with Daemon(backend, *options, **settings) as daemon:
        if "libasan" in Path(f"/proc/{daemon.pid}/maps").read_text():
            # It pads blocks, copies those that grow, and holds back 256 MiB of freed ones.
            memory_mib, processor_s = 2 * memory_mib + 512, 10 * processor_s
        yield daemon
        with daemon.connect() as other:
            assert_serves(other)
        assert daemon.peak_memory_bytes() / MIB < memory_mib
        assert daemon.processor_s() < processor_s


@contextmanager
def capped_client(*options, **caps) -> Iterator[Client]:
    """Its connection too must still serve."""
    with capped(*options, **caps) as daemon, daemon.connect() as client:
        yield client
        assert_serves(client)


def call_packed(client, message):
    client.send_bytes(message)
    return client.receive(REQUEST_ID)


def padded_request(size_bytes, method, arguments_with):
    """Exactly that long. `arguments_with` takes a count of bytes, of a bin or a str."""
    guess = size_bytes - 1000
    excess = len(pack_request(REQUEST_ID, method, arguments_with(guess))) - guess
    message = pack_request(REQUEST_ID, method, arguments_with(size_bytes - excess))
    assert len(message) == size_bytes
    return message


def test_hello_reports_the_documented_limits():
    with capped_client("--max-device-memory=8M", "--max-shared-memory=4M") as client:
        reported = client.call("hello")["limits"]
    assert reported.items() >= (LIMITS | {"device_bytes": 8 * MIB, "shared_bytes": 4 * MIB}).items()


# One expression.


def chain_of(count):
    negations = [{"op": "negative", "args": [index]} for index in range(count - 1)]
    return {"nodes": [{"op": "input", "name": "x"}, *negations], "outputs": [count - 1]}


def with_x(**arguments):
    return {"inputs": {"x": X}, **arguments}


def summing(count):
    inputs = {f"x{i}": np.int64(i) for i in range(count)}
    return {"expr": " + ".join(inputs), "inputs": inputs}


# Name: the limit, the call of a size, its outputs at the limit, and the code past it.
EDGES = {
    "text": ("expression_bytes", lambda n: with_x(expr="x".ljust(n)), [X], EXHAUSTED),
    "brackets": ("nesting", lambda n: with_x(expr="(" * n + "x" + ")" * n), [X], EXHAUSTED),
    "calls": ("nesting", lambda n: with_x(expr="abs(" * n + "x" + ")" * n), [X], EXHAUSTED),
    "operators": ("nodes", lambda n: with_x(expr="x" + "+x" * n), [X * 65_537], EXHAUSTED),
    "graph nodes": ("nodes", lambda n: with_x(graph=chain_of(n)), [-X], EXHAUSTED),
    "inputs": ("inputs", summing, [1023 * 512], EXHAUSTED),
    "outputs": (
        "outputs",
        lambda n: with_x(expr=", ".join(f"x + {k}" for k in range(n))),
        [X + k for k in range(1024)],
        EXHAUSTED,
    ),
    "graph outputs": (
        "outputs",
        lambda n: with_x(graph=chain_of(1) | {"outputs": [0] * n}),
        [X] * 1024,
        EXHAUSTED,
    ),
    "variable": ("name_bytes", lambda n: with_x(expr=f"{'v' * n} = x; {'v' * n}"), [X], EXHAUSTED),
    "input name": ("name_bytes", lambda n: {"expr": "1", "inputs": {"v" * n: X}}, [1], INVALID),
    "rank given": (
        "rank",
        lambda n: {"expr": "sum(x)", "inputs": {"x": np.ones([2] * n, np.int8)}},
        [2**16],
        INVALID,
    ),
    "rank made": ("rank", lambda n: {"expr": f"sum(ones((2,) * {n}, int8))"}, [2**16], INVALID),
}


@pytest.mark.parametrize("name", EDGES)
def test_an_expression_may_reach_a_limit_and_not_pass_it(name):
    key, call_of, expected, code = EDGES[name]
    with capped_client(memory_mib=200) as client:
        outputs = client.call("eval", **call_of(LIMITS[key]))["outputs"]
        assert np.array_equal(outputs, expected)
        with refused(code, str(LIMITS[key])):
            client.call("eval", **call_of(LIMITS[key] + 1))


def test_a_resident_name_is_limited_in_bytes_not_letters():
    with capped_client() as client:
        client.put("/" + "é" * 127, X)
        assert_same_bits(client.get("/" + "é" * 127), X)
        with refused(INVALID, "255"):
            client.put("é" * 128, X)
        with refused(INVALID, "255"):
            client.eval("1", into=[resident("é" * 128)])


# One message.


def putting(count):
    return {"name": "x", "tensor": inline(np.zeros(count, np.uint8))}


def test_a_message_may_reach_its_limit():
    with capped_client(memory_mib=1000, processor_s=10) as client:
        call_packed(client, padded_request(LIMITS["message_bytes"], "put", putting))
        assert client.call("list")["tensors"][0]["shape"][0] > 255 * MIB


def test_a_message_a_byte_past_its_limit_is_never_held():
    with capped_client(processor_s=5) as client, refused(EXHAUSTED, "256 MiB"):
        call_packed(client, padded_request(LIMITS["message_bytes"] + 1, "put", putting))


def test_a_reply_past_the_limit_is_refused_before_it_takes_memory():
    with capped_client() as client:
        with refused(EXHAUSTED, "256 MiB", "chunked"):
            client.call("eval", expr=f"ones({LIMITS['message_bytes']}, int8)")
        assert client.stats()["kernels_launched"] == 0


def test_a_reply_may_come_close_to_the_limit():
    count = LIMITS["message_bytes"] - 1024
    with capped_client(memory_mib=800, processor_s=10) as client:
        (ones,) = client.call("eval", expr=f"ones({count}, int8)")["outputs"]
        assert (ones.shape, ones.all()) == ((count,), True)


def test_a_message_before_authentication_is_limited_to_the_byte():
    with capped(with_tcp=True) as daemon, Client(daemon.tcp_endpoint) as client:
        for size, mention in ((4096, "no account"), (4097, "4 KiB"), (100 * MIB, "4 KiB")):
            with refused("unauthenticated", mention):
                call_packed(client, padded_request(size, "hello", lambda n: {"token": "x" * n}))
        client.call("hello", token=daemon.token)
        assert_serves(client)


def nested(depth):
    return [nested(depth - 1)] if depth else None


# The call with its one argument, an empty list, has 8 values. The argument lies 3 deep.
@pytest.mark.parametrize(
    ("key", "value_of"),
    [("message_values", lambda n: [None] * (n - 8)), ("message_depth", lambda n: nested(n - 3))],
)
def test_a_message_is_read_up_to_its_limits_on_values(key, value_of):
    with capped_client(memory_mib=200) as client:
        with refused(INVALID, "colour"):
            client.call("hello", colour=value_of(LIMITS[key]))
        with refused(EXHAUSTED, str(LIMITS[key])):
            client.call("hello", colour=value_of(LIMITS[key] + 1))


def test_bytes_that_are_declared_and_never_sent_take_no_memory():
    head = pack_request(1, "hello", {})[:-1] + b"\xc6" + (200 * MIB).to_bytes(4, "big")
    with capped() as daemon:
        clients = [daemon.connect() for _ in range(50)]
        for client in clients:
            client.send_bytes(head + bytes(70_000))
        with daemon.connect() as watcher:
            wait_until(lambda: watcher.stats()["bytes_received"] > 50 * 70_000, "all is read")
        for client in clients:
            client.close()


# One connection.


def test_requests_in_flight_are_limited_and_cancel_still_gets_through():
    with capped_client(processor_s=10) as client:
        client.put("x", np.int8(3))
        blocker = client.send("eval", **ENDLESS)
        waiting = [client.send("get", name="x") for _ in range(LIMITS["requests_in_flight"] - 1)]
        with refused(EXHAUSTED, "1024"):
            client.call("hello")
        client.notify("cancel", id=blocker)
        assert all(client.receive(request)["tensor"] == 3 for request in waiting)


def test_a_flood_of_allocs_gets_as_many_regions_as_the_limit():
    with capped_client() as client:
        pending = [client.send("alloc", bytes=1) for _ in range(1000)]
        for request in pending[: LIMITS["regions"]]:
            client.receive(request)
        for request in pending[LIMITS["regions"] :]:
            with refused(EXHAUSTED, "256 regions"):
                client.receive(request)


def test_unsent_replies_are_limited_unless_they_may_be_chunked():
    x = np.arange(100 * MIB // 8)
    with capped_client(memory_mib=600, processor_s=10) as client:
        client.put("x", x)
        gets = [{"name": "x"}] * 3 + [{"name": "x", "chunked": True}]
        client.send_bytes(b"".join(pack_request(10 + i, "get", get) for i, get in enumerate(gets)))
        with refused(EXHAUSTED, "256 MiB unsent"):
            client.receive(12)
        for request in (10, 11, 13):
            assert_same_bits(client.receive(request)["tensor"], x)


def test_reading_pauses_while_requests_keep_large_messages_alive():
    stray = {"id": 0, "input": "x", "data": bytes(100 * MIB)}
    with (
        capped(memory_mib=900, processor_s=30) as daemon,
        Client(daemon.socket_path, timeout_s=2) as client,
    ):
        client.send("eval", **ENDLESS)
        with pytest.raises(TimeoutError):
            for request in range(10, 20):
                # Each tiny request lands in the memory that was taken for the dropped chunk.
                chunk = msgpack.packb([NOTIFICATION, "chunk", [stray]])
                client.send_bytes(chunk + pack_request(request, "get", {"name": "x"}))


def put_names(client, count):
    """As long as names can be."""
    for first in range(0, count, 1000):
        names = [f"{first + k:0255}" for k in range(1000)]
        client.eval("x, " * 1000, {"x": np.int8(1)}, into=[resident(name) for name in names])


def flood(daemon, client, messages):
    """Reads nothing. Returns once the daemon, which may stop reading too, has taken all it will."""
    client.socket.settimeout(1)
    with suppress(TimeoutError):
        for message in messages:
            client.socket.sendall(message)
    with daemon.connect() as watcher:
        counts = (watcher.stats()["requests"] - asked for asked in itertools.count())
        for before, after in itertools.pairwise(counts):
            if before == after:
                return
            time.sleep(0.2)


# Name: the call and how often it is sent. Were all their replies held, each would take over 1 GiB.
FLOODS = {
    "functions": ("functions", {}, 100_000),
    "lists": ("list", {}, 800),
    "gets": ("get", {"name": "x"}, 50_000),
    "sources": ("prepare", {"expr": "unstack(arange(1000))"}, 3000),
    "chunked outputs": ("eval", {"expr": "zeros(2 ** 20 + 1, int8)", "chunked": True}, 5000),
}


@pytest.mark.parametrize("name", FLOODS)
def test_a_client_that_never_reads_holds_only_so_much(name):
    method, arguments, count = FLOODS[name]
    with (
        capped("--max-device-memory=256M", memory_mib=700, processor_s=15) as daemon,
        daemon.connect() as client,
    ):
        client.put("x", np.zeros(60_000, np.uint8))
        put_names(client, 5000)
        flood(daemon, client, (pack_request(100 + i, method, arguments) for i in range(count)))


def test_a_stranger_that_never_reads_holds_next_to_nothing():
    with capped(with_tcp=True, processor_s=5) as daemon, Client(daemon.tcp_endpoint) as client:
        flood(daemon, client, [pack_request(1, "list", {}) * 100_000] * 100)


@pytest.mark.parametrize("data", [b"", b"1"], ids=["empty", "one byte"])
def test_tiny_chunks_do_not_pile_up(data):
    count = 300_000
    with capped_client(processor_s=15) as client:
        tensor = {"dtype": "uint8", "shape": [count * len(data) + 1], "chunked": True}
        request = client.send("put", name="x", tensor=tensor)
        chunk = {"id": request, "input": "x", "data": data}
        client.send_bytes(msgpack.packb([NOTIFICATION, "chunk", [chunk]]) * count)
        client.send_chunk(request, "x", b"1")
        client.receive(request)
        assert client.get("x").tobytes() == data * count + b"1"


def test_thousands_of_names_cost_little_each():
    with capped_client(memory_mib=150, processor_s=5) as client:
        put_names(client, 30_000)
        assert len(client.call("list")["tensors"]) == 30_000
        assert client.get(f"{12_345:0255}") == 1


# Memory.


def test_device_memory_may_be_filled_to_the_byte():
    with capped_client("--max-device-memory=8M") as client:
        with refused(EXHAUSTED, str(8 * MIB)):
            client.put("x", np.ones(8 * MIB + 1, np.uint8))
        client.put("x", np.ones(8 * MIB, np.uint8))
        with refused(EXHAUSTED, str(8 * MIB)):
            client.put("y", np.uint8(1))
        client.call("drop", name="x")


def test_shared_memory_may_be_filled_to_the_page():
    with capped_client("--max-shared-memory=4M") as client:
        with refused(EXHAUSTED, str(4 * MIB)):
            client.alloc(4 * MIB + 1)
        client.alloc(4 * MIB - 1)
        with refused(EXHAUSTED, str(4 * MIB)):
            client.alloc(1)


def test_a_request_waits_for_memory_until_its_deadline():
    waiter = {"expr": f"ones({6 * MIB}, uint8)", "into": [resident("y")]}
    with capped("--max-device-memory=8M", processor_s=10) as daemon, daemon.connect() as client:
        holder = client.send(
            "eval", expr=f"ones({6 * MIB}, uint8) * ({ENDLESS['expr']} > 0)", into=[resident("x")]
        )
        wait_until(lambda: client.stats()["device_bytes_used"] >= 6 * MIB, "it has its memory")
        patient = client.send("eval", **waiter)
        with refused("deadline_exceeded", "50 ms"):
            client.call("eval", **waiter, deadline_ms=50)
        client.notify("cancel", id=holder)
        client.receive(patient)
        client.call("drop", name="y")


HUGE = {"dtype": "float64", "shape": [2**20, 2**20], "chunked": True}
COULD_NEVER_FIT = {
    "put": ("put", {"name": "x", "tensor": HUGE}),
    "input": ("eval", {"expr": "sum(x)", "inputs": {"x": HUGE}}),
    "inputs": (
        "eval",
        {"expr": "1", "inputs": {f"x{i}": HUGE | {"shape": [2**58]} for i in range(1024)}},
    ),
    "outputs": (
        "eval",
        {"expr": ", ".join(f"arange(2 ** 58) + {k}" for k in range(1024)), "chunked": True},
    ),
    "sort": ("eval", {"expr": "sort(arange(2 ** 38) % 7)[9]"}),
    "bins": ("eval", {"expr": "max(histogram(arange(9), 2 ** 40)[0])"}),
    "doubling": ("eval", with_x(expr="x = concat([x, x + 1])\n" * 40 + "x", chunked=True)),
    "region": ("alloc", {"bytes": 2**64 - 1}),
}


@pytest.mark.parametrize("name", COULD_NEVER_FIT)
def test_what_could_never_fit_is_refused_at_once(name):
    method, arguments = COULD_NEVER_FIT[name]
    with capped_client() as client, refused(EXHAUSTED, "memory"):
        client.call(method, **arguments)


# Costly programs.


def repeated(statement, count):
    return f"{statement}\n" * count + "x"


SQUARE = np.eye(4, dtype=np.int64)[::-1]

# Name: the expression, its input and its answer. Planned naively, each is quadratic or worse.
COSTLY = {
    "diamonds": (repeated("x = maximum(x, x - 1)", 20_000), X, X),
    "reductions": (repeated("x = x - min(x)", 5000), X, X),
    "stencils": (repeated("x = maximum(x[1:], x[:-1])", 2000), np.arange(2008), X + 2000),
    "rolls": (repeated("x = minimum(x, roll(x, 1))", 2000), X + 5, np.full(8, 5)),
    "transposes": (repeated("x = x | x.T", 10_000), SQUARE, SQUARE),
    "products": (repeated("x = x @ x", 3000), SQUARE, np.eye(4)),
    "gathers": (repeated("x = x[x]", 5000), X[::-1], X),
    "scans": (repeated("x = maximum.accumulate(x)", 10_000), X, X),
    "sorts": (repeated("x = sort(-x)", 3000), X, X),
    "pads": (repeated("x = pad(x, 1)", 3000), X, np.pad(X, 3000)),
    "differences": ("diff(x, 3000)", np.arange(3008), np.zeros(8)),
    "sum of sums": ("+".join(f"sum(x * {k})" for k in range(10_000)), X, 28 * 9999 * 5000),
    "pieces": ("stack(unstack(x)[::-1])", np.arange(5000), np.arange(5000)[::-1]),
    "padding of 12 axes": ("sum(pad(x, 1))", np.ones([1] * 12, np.int64), 1),
    "huge views": ("tile(x, 2 ** 50)[-1] + pad(x, 2 ** 40, 'reflect')[2 ** 40]", X, 7),
    "huge power": ("x ** 2 ** 60", X[:2], X[:2]),
    "huge and empty": ("z = zeros((2 ** 58, 0)); sum(sort(z)) + sum(cumsum(z, 0)) + x", X, X),
}


@pytest.mark.parametrize("name", COSTLY)
def test_a_deep_or_wide_program_is_planned_at_a_modest_cost(name):
    expr, x, expected = COSTLY[name]
    with capped_client(memory_mib=300, processor_s=5) as client:
        assert np.array_equal(client.eval(expr, {"x": x})[0], expected)


@pytest.mark.parametrize(
    "expr",
    [
        "[1] * 2 ** 60",
        "unstack(arange(2 ** 50))",
        "diff(arange(2 ** 50), 2 ** 40)",
        "p = 1,\n" + "p = p + p\n" * 99 + "p",
    ],
    ids=["list", "unstack", "diff", "tuple"],
)
def test_a_short_program_that_expands_without_end_is_refused(expr):
    with capped_client(memory_mib=400, processor_s=5) as client, refused(EXHAUSTED, "limit"):
        client.eval(expr)


def test_a_short_program_whose_plan_would_be_huge_is_refused():
    expr = "y = arange(60_000)\n" + "y = sin(y)\n" * 50 + "stack(unstack(y)[::-1])"
    with capped_client(memory_mib=800, processor_s=10) as client, refused(EXHAUSTED, "512 MiB"):
        client.eval(expr)


@pytest.mark.backends("shim")
@pytest.mark.parametrize(("old_mib", "is_swept"), [(900, False), (1100, True)])
def test_the_disk_cache_is_kept_within_its_limit(old_mib, is_swept):
    with capped(backend="shim") as daemon:
        old = [daemon.cache_dir / f"{number:064x}.kernel" for number in range(old_mib // 10)]
        for age, path in enumerate(old):
            with path.open("wb") as file:
                file.truncate(10 * MIB)  # Sparse.
            os.utime(path, (0, 1_000_000 - age))
        with daemon.connect() as client:
            assert_serves(client)
        daemon.stop()
        assert sum(path.stat().st_size for path in daemon.cache_dir.iterdir()) <= 1024 * MIB
        assert (old[0].exists(), old[-1].exists()) == (True, not is_swept)
        daemon.start()


# Time. Each peer below is served by the same daemon at the same time.

HELLO_S, STALL_S = LIMITS["hello_ms"] / 1000, LIMITS["stall_ms"] / 1000
IN_TIME = 2 / 3  # Of a limit, with room for a busy machine.
TWO_BYTES = {"name": "x", "tensor": {"dtype": "int8", "shape": [2], "chunked": True}}
LARGE = np.arange(MIB)


def a_late_hello_is_in_time(daemon):
    with Client(daemon.tcp_endpoint) as client:
        time.sleep(HELLO_S / 2)
        client.call("hello", token=daemon.token)
        time.sleep(HELLO_S)
        assert_serves(client)


def wrong_tokens_buy_no_time(daemon):
    with Client(daemon.tcp_endpoint) as client, pytest.raises(ConnectionError):
        for _ in range(PATIENCE_S):
            with refused("unauthenticated"):
                client.call("hello", token="wrong")
            time.sleep(1)


def an_idle_connection_is_no_stall(daemon):
    with daemon.connect() as client:
        client.put("x", X)
        time.sleep(STALL_S + 2)
        assert_same_bits(client.get("x"), X)


def a_slow_upload_is_no_stall(daemon):
    with daemon.connect() as client:
        request = client.send("put", **TWO_BYTES)
        for share in (IN_TIME, 1.03 - IN_TIME):
            time.sleep(STALL_S * share)
            client.send_chunk(request, "x", b"\7")
        client.receive(request)
        assert client.get("x").tolist() == [7, 7]


def a_stalled_upload_fails_alone(daemon):
    with daemon.connect() as client:
        request = client.send("put", **TWO_BYTES)
        client.send_chunk(request, "x", b"\7")
        with refused("deadline_exceeded", "stalled for 6"):
            client.receive(request)
        assert client.call("list") == {"tensors": []}


def half_a_message_ends_the_connection(daemon):
    with daemon.connect() as client:
        client.send_bytes(pack_request(1, "hello", {})[:-1])
        (error,) = client.errors_until_closed()
        assert (error.code, "stalled for 6" in error.message) == ("deadline_exceeded", True)


def a_late_reader_gets_its_reply(daemon):
    with daemon.connect() as client:
        client.put("x", LARGE)
        request = client.send("get", name="x", chunked=True)
        time.sleep(STALL_S * IN_TIME)
        assert_same_bits(client.receive(request)["tensor"], LARGE)


def a_peer_that_never_reads_is_dropped(daemon):
    with daemon.connect() as client:
        client.put("x", LARGE)
        client.send("get", name="x", chunked=True)
        hang_up = select.poll()
        hang_up.register(client.socket, select.POLLHUP)
        assert hang_up.poll((STALL_S + PATIENCE_S) * 1000)


def test_slow_peers_are_served_and_stalled_ones_are_given_up():
    peers = [
        a_late_hello_is_in_time,
        wrong_tokens_buy_no_time,
        an_idle_connection_is_no_stall,
        a_slow_upload_is_no_stall,
        a_stalled_upload_fails_alone,
        half_a_message_ends_the_connection,
        a_late_reader_gets_its_reply,
        a_peer_that_never_reads_is_dropped,
    ]
    with capped(with_tcp=True, memory_mib=100) as daemon, ThreadPoolExecutor(len(peers)) as pool:
        list(pool.map(lambda peer: peer(daemon), peers))
        with daemon.connect() as watcher:
            wait_until(lambda: watcher.stats()["device_bytes_used"] == 0, "all memory is free")
