"""Clients that die, stall or talk nonsense. Their doomed writes go to the account's count."""

import ssl
import subprocess
from contextlib import suppress

import numpy as np

from tests.bench.sharing.good_clients import COUNT, COUNT_ELEMENTS, LENGTHS
from tests.bench.sharing.visitor import Visitor, WrongAnswerError, require
from tests.support.command import COMMAND
from tests.support.rpc import MIB, Client, Fields, RpcError, inline, pack_request, resident

LONGEST_STALL_S = 80  # Some outlast the daemon's patience.
COUNT_INPUT = {"x": resident(COUNT)}
FAILING_GATHER = {"expr": "x[x * 0 + 9999]", "inputs": COUNT_INPUT, "into": [resident(COUNT)]}
BAD_REQUESTS: list[tuple[str, Fields, str]] = [
    ("eval", FAILING_GATHER, "invalid_argument"),
    ("eval", {"expr": "x +", "inputs": COUNT_INPUT}, "invalid_argument"),
    ("eval", {"expr": "arange(2 ** 45)", "into": [resident(COUNT)]}, "resource_exhausted"),
    ("eval", {"expr": "(" * 300}, "resource_exhausted"),
    ("eval", {"expr": "ones(3)", "into": [{"name": COUNT, "add": True}]}, "invalid_argument"),
    (
        "put",
        {"name": COUNT, "tensor": {"dtype": "int8", "shape": [9], "data": b"1"}},
        "invalid_argument",
    ),
    ("get", {"name": "/absent"}, "not_found"),
    ("free", {"region": 7}, "not_found"),
    ("hello", {"token": "wrong"}, "unauthenticated"),
    ("nonsense", {}, "unimplemented"),
]
JUNK = (b"\xc1", b"GET / HTTP/1.1\r\n\r\n", b"\xdd\xff\xff\xff\xff", b"\x91" * 100)


def start_upload(client: Client) -> int:
    tensor = {"dtype": "uint8", "shape": [4 * MIB], "chunked": True}
    request = client.send("put", name=COUNT, tensor=tensor)
    client.send_chunk(request, COUNT, bytes(MIB))
    return request


def killed(visitor: Visitor) -> None:
    """The command, which keeps two transfers going."""
    carriers = ["chunked", "inline"] + ["shared"] * (visitor.entrance.way == "unix")
    for _ in visitor.rounds(1):
        options = [f"--carrier={visitor.random.choice(carriers)}", "--depth=2", "--duration=60"]
        with subprocess.Popen(
            [str(COMMAND), "load", "x + 1", f"x=float32[{LENGTHS[-1]}]", *options],
            env=visitor.entrance.environment(),
            stdout=subprocess.DEVNULL,
        ) as process:
            visitor.linger(visitor.random.uniform(0.05, 0.3))
            require(process.poll(), None, "the status of the command before it is killed")
            process.kill()
    visitor.linger(1)


def stalled(visitor: Visitor) -> None:
    for _ in visitor.rounds(1):
        with visitor.connect() as client:
            if visitor.random.random() < 0.5:
                start_upload(client)
            else:
                client.send_bytes(pack_request(1, "eval", FAILING_GATHER)[:-3])
            visitor.linger(LONGEST_STALL_S * visitor.random.random() ** 4)


def never_reading(visitor: Visitor) -> None:
    for _ in visitor.rounds(1):
        with visitor.connect() as client:
            client.put("x", np.zeros(MIB + 1, np.uint8))
            gets: list[Fields] = [
                {"name": "x"},
                {"name": "x", "chunked": True},
                {"name": COUNT},
            ] * 4
            client.send_bytes(b"".join(pack_request(10 + i, "get", g) for i, g in enumerate(gets)))
            visitor.linger(LONGEST_STALL_S * visitor.random.random() ** 4)


def cancelling(visitor: Visitor) -> None:
    """An update counts exactly if its cancel or its deadline came too late."""
    update = {"expr": f"ones({COUNT_ELEMENTS}, int64)", "into": [{"name": COUNT, "add": True}]}
    with visitor.connect() as client:
        for _ in visitor.rounds(50):
            upload = start_upload(client)
            client.notify("cancel", id=upload)
            require(code_of(client, upload), "cancelled", "the outcome of half an upload")
            request = client.send("eval", **update, deadline_ms=visitor.random.choice([1, 1000]))
            visitor.linger(visitor.random.choice([0, 0.001]))
            client.notify("cancel", id=request)
            if (code := code_of(client, request)) is None:
                visitor.outcome.increments[visitor.entrance.token] += 1
            elif code not in ("cancelled", "deadline_exceeded"):
                raise WrongAnswerError(f"a cancelled update ended with {code}")


def leaving(visitor: Visitor) -> None:
    """Hangs up with work of every kind in flight."""
    for _ in visitor.rounds(1):
        with visitor.connect() as client:
            client.send("alloc", bytes=MIB)
            for _ in range(8):
                client.send("eval", expr="sum(sin(arange(300000)))", into=[resident("x")])
                client.send("eval", **FAILING_GATHER)
            start_upload(client)
    visitor.linger(0.2)


def sending_bad_requests(visitor: Visitor) -> None:
    with visitor.connect() as client:
        for _ in visitor.rounds(50):
            method, arguments, code = visitor.random.choice(BAD_REQUESTS)
            request = client.send(method, **arguments)
            require(code_of(client, request), code, f"the outcome of {method} {arguments}")


def breaking_framing(visitor: Visitor) -> None:
    """With a token or without."""
    valid = {"expr": "sum(x)", "inputs": {"x": inline(visitor.integers(5))}}
    damaged = bytearray(pack_request(1, "eval", valid))
    damaged[visitor.random.randrange(len(damaged))] = visitor.random.randrange(256)
    for _ in visitor.rounds(1):
        is_known = visitor.random.random() < 0.5
        client = visitor.connect() if is_known else visitor.entrance.connect_as_stranger()
        with client, suppress(ConnectionError, ssl.SSLError):
            client.send_bytes(bytes(damaged) + visitor.random.choice(JUNK))
            visitor.linger(0.1)


def code_of(client: Client, request: int) -> str | None:
    try:
        client.receive(request)
    except RpcError as error:
        return error.code
    return None


BAD_CLIENTS = {
    "killed": killed,
    "stalled": stalled,
    "never reading": never_reading,
    "cancelling": cancelling,
    "leaving": leaving,
    "sending bad requests": sending_bad_requests,
    "breaking framing": breaking_framing,
}
