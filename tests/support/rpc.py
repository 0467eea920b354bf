"""A plain msgpack-RPC client that shares no code with the daemon: NumPy arrays in and out.

    with Client(socket_path) as client:
        (total,) = client.eval("sum(x * w)", {"x": array, "w": resident("/weights")})

`send` and `receive` pipeline; `call` does both. A failed request raises `RpcError`.
"""

import contextlib
import itertools
import mmap
import os
import select
import socket
import ssl
import time
from array import array as int_array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ml_dtypes
import msgpack
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Fields = dict[str, Any]

REQUEST, RESPONSE, NOTIFICATION = range(3)
MIB = 1 << 20
MAX_MESSAGE_BYTES = 256 * MIB
MAX_INLINE_BYTES = 4 * MIB
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


class RpcError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message


@dataclass(frozen=True)
class Chunked:
    """An array to send in chunks, however small it is."""

    array: Array
    chunk_bytes: int = MIB


def bytes_of(array: Array) -> memoryview:
    """The bytes in C order: a view of a contiguous array, else a copy."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def described(array: Array) -> Fields:
    """A tensor without a carrier, as `prepare` takes it."""
    return {"dtype": array.dtype.name, "shape": list(array.shape)}


def inline(array: Array) -> Fields:
    return {**described(array), "data": bytes_of(array)}


def resident(name: str) -> Fields:
    return {"name": name}


def pack_request(request_id: int, method: str, arguments: Mapping[str, Any]) -> bytes:
    return bytes(msgpack.packb([REQUEST, request_id, method, [arguments]]))


@dataclass(frozen=True)
class Region:
    number: int
    bytes: Array

    def place(self, offset: int = 0) -> Fields:
        return {"region": self.number, "offset": offset}

    def array(self, dtype: Any, shape: Sequence[int], offset: int = 0) -> Array:
        return np.ndarray(shape, dtype, self.bytes.data, offset)

    def holding(self, array: Array, offset: int = 0) -> Fields:
        """Copies the array in, and returns it as a tensor."""
        self.array(array.dtype, array.shape, offset)[...] = array
        return {**described(array), **self.place(offset)}


def _with_carrier(name: str, value: Any, chunked: dict[str, Chunked]) -> Any:
    """The wire form of an input. What has to follow in chunks is added to `chunked`."""
    if isinstance(value, np.ndarray | np.generic):
        if value.nbytes <= MAX_INLINE_BYTES:
            return inline(np.asarray(value))
        value = Chunked(np.asarray(value))
    if isinstance(value, Chunked):
        chunked[name] = value
        return {**described(value.array), "chunked": True}
    return value


@dataclass
class _Reply:
    error: RpcError | None
    result: Any
    unfilled: dict[int, memoryview] = field(default_factory=dict)

    def decode(self, index: int, tensor: Fields) -> Any:
        """An array if the tensor carries bytes, else its description."""
        if "data" in tensor:
            return np.frombuffer(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])
        if not tensor.get("chunked"):
            return tensor
        array = np.empty(tensor["shape"], tensor["dtype"])
        if array.size:
            self.unfilled[index] = bytes_of(array)
        return array

    def fill(self, index: int, data: bytes) -> None:
        rest = self.unfilled.pop(index)
        rest[: len(data)] = data
        if len(data) < len(rest):
            self.unfilled[index] = rest[len(data) :]


class Client:
    """One connection. It raises `TimeoutError` once nothing has moved for `timeout_s`."""

    def __init__(
        self,
        address: Path | str | tuple[str, int],
        timeout_s: float = 300,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.socket = _connect(address, tls)
        self.descriptors: list[int] = []  # Those that have arrived. They close with the client.
        self.socket.setblocking(False)
        self.spin_s = 0.0  # How long to poll for bytes before sleeping.
        self._timeout_s = timeout_s
        self._ids = itertools.count(1)
        self._unpacker = msgpack.Unpacker(max_buffer_size=2 * MAX_MESSAGE_BYTES)
        self._incoming = memoryview(bytearray(MIB))
        self._replies: dict[int, _Reply] = {}

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()
        while self.descriptors:
            os.close(self.descriptors.pop())

    def alloc(self, size_bytes: int) -> Region:
        number = self.call("alloc", bytes=size_bytes)["region"]
        with os.fdopen(self.descriptors.pop(), "r+b") as file:
            return Region(number, np.frombuffer(mmap.mmap(file.fileno(), 0), np.uint8))

    def eval(self, expr: str, inputs: Mapping[str, Any] | None = None, **options: Any) -> list[Any]:
        """Inputs are arrays, numbers, `Chunked` arrays or tensors in their wire form."""
        options.setdefault("chunked", True)
        return list(self.call("eval", expr=expr, inputs=inputs or {}, **options)["outputs"])

    def put(self, name: str, tensor: Any) -> None:
        self.call("put", name=name, tensor=tensor)

    def get(self, name: str) -> Array:
        return np.asarray(self.call("get", name=name, chunked=True)["tensor"])

    def stats(self) -> Fields:
        return self.call("stats")

    def call(self, method: str, /, **arguments: Any) -> Fields:
        return self.receive(self.send(method, **arguments))

    def send(self, method: str, /, **arguments: Any) -> int:
        """Sends a request with all its chunks, and returns its id."""
        chunked: dict[str, Chunked] = {}
        if isinstance(inputs := arguments.get("inputs"), Mapping):
            arguments["inputs"] = {k: _with_carrier(k, v, chunked) for k, v in inputs.items()}
        if "tensor" in arguments:
            name = arguments.get("name", "")
            arguments["tensor"] = _with_carrier(name, arguments["tensor"], chunked)
        request_id = next(self._ids)
        self.send_bytes(pack_request(request_id, method, arguments))
        for name, tensor in chunked.items():
            for piece in _pieces(tensor):
                self.send_chunk(request_id, name, piece)
        return request_id

    def notify(self, method: str, /, **arguments: Any) -> None:
        self.send_bytes(msgpack.packb([NOTIFICATION, method, [arguments]]))

    def send_chunk(self, request_id: int, name: str, data: bytes | memoryview) -> None:
        # The packer would copy the data twice, so swap its empty bin 8 for a bin 32 header.
        fields = {"id": request_id, "input": name, "data": b""}
        head = msgpack.packb([NOTIFICATION, "chunk", [fields]])[:-2]
        self.send_bytes(head + b"\xc6" + len(data).to_bytes(4, "big"))
        self.send_bytes(data)

    def send_bytes(self, data: bytes | memoryview) -> None:
        """Reads while it writes, as a client that pipelines must."""
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self.socket.send(rest) :]
            except (BlockingIOError, ssl.SSLWantWriteError):
                self._read(until=select.POLLOUT)

    def receive(self, request_id: int) -> Fields:
        """The result, with each tensor that carries bytes turned into an array."""
        while request_id not in self._replies or self._replies[request_id].unfilled:
            self._read()
        reply = self._replies.pop(request_id)
        if reply.error:
            raise reply.error
        return dict(reply.result)

    def errors_until_closed(self) -> list[RpcError]:
        """Waits for the daemon to hang up, and returns the errors that were not yet received."""
        try:
            while True:
                self._read()
        except ConnectionError:
            return [reply.error for reply in self._replies.values() if reply.error]

    def _read(self, until: int = 0) -> None:
        """Takes in what has arrived, waiting for some bytes or for the event `until`."""
        poller = select.poll()
        poller.register(self.socket, select.POLLIN | until)
        ready = poller.poll(0)
        spin_until = time.perf_counter() + self.spin_s
        while not ready and time.perf_counter() < spin_until:
            ready = poller.poll(0)
        ready = ready or poller.poll(self._timeout_s * 1000)
        if not ready:
            raise TimeoutError(f"the daemon was silent for {self._timeout_s} s")
        if ready[0][1] == until:
            return
        with contextlib.suppress(ssl.SSLWantReadError):  # Only a part of a record has come.
            size = self._receive_bytes()
            if size == 0:
                raise ConnectionResetError("the daemon closed the connection")
            self._unpacker.feed(self._incoming[:size])
        for message in self._unpacker:
            self._accept(message)

    def _receive_bytes(self) -> int:
        if isinstance(self.socket, ssl.SSLSocket):
            return self.socket.recv_into(self._incoming)
        size, enclosures, _, _ = self.socket.recvmsg_into([self._incoming], socket.CMSG_SPACE(4))
        for _, _, descriptors in enclosures:
            self.descriptors += int_array("i", descriptors)
        return size

    def _accept(self, message: Any) -> None:
        match message:
            case [1, request_id, [str(code), str(text)], None]:
                self._replies[request_id] = _Reply(RpcError(code, text), None)
            case [1, request_id, None, dict(result)]:
                reply = self._replies[request_id] = _Reply(None, result)
                if "outputs" in result:
                    result["outputs"] = [reply.decode(*out) for out in enumerate(result["outputs"])]
                if "tensor" in result:
                    result["tensor"] = reply.decode(0, result["tensor"])
            case [2, "chunk", [{"id": request_id, "output": index, "data": data}]]:
                self._replies[request_id].fill(index, data)
            case _:
                raise ValueError(f"not a response or a chunk: {message!r:.200}")


def _connect(address: Path | str | tuple[str, int], tls: ssl.SSLContext | None) -> socket.socket:
    if isinstance(address, tuple):
        plain = socket.create_connection(address)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return tls.wrap_socket(plain, server_hostname=address[0]) if tls else plain
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(address))
    except OSError:
        connection.close()
        raise
    return connection


def _pieces(tensor: Chunked) -> Iterator[memoryview]:
    data = bytes_of(tensor.array)
    for start in range(0, len(data), tensor.chunk_bytes):
        yield data[start : start + tensor.chunk_bytes]
