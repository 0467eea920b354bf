"""The ceiling of a transfer: one process sends a buffer, and another receives it into its own."""

import multiprocessing
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tests.support.rpc import bytes_of


@contextmanager
def connected_pair(transport: str) -> Iterator[tuple[socket.socket, socket.socket]]:
    if transport == "unix":
        near, far = socket.socketpair()
    else:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            near = socket.create_connection(listener.getsockname())
            far, _ = listener.accept()
    with near, far:
        yield near, far


def receive_and_acknowledge(connection: socket.socket, size_bytes: int) -> None:
    room = bytes_of(np.ones(size_bytes, np.uint8))
    while connection.recv_into(room, size_bytes, socket.MSG_WAITALL) == size_bytes:
        connection.sendall(b".")


def copy_gb_s(transport: str, size_bytes: int, seconds: float) -> float:
    """With the system's default buffers, and memory that both sides have touched already."""
    data = bytes_of(np.ones(size_bytes, np.uint8))
    with connected_pair(transport) as (near, far):
        context = multiprocessing.get_context("spawn")
        receiver = context.Process(target=receive_and_acknowledge, args=(far, size_bytes))
        receiver.start()

        def copy() -> float:
            near.sendall(data)
            near.recv(1)
            return time.perf_counter()

        start = end = copy()
        copies = 0
        while end - start < seconds:
            end = copy()
            copies += 1
        near.shutdown(socket.SHUT_WR)
        receiver.join()
    return copies * size_bytes / (end - start) / 1e9
