"""Packs requests. What stays the same from call to call is packed once."""

import functools
import math
import operator
import os
import struct
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import msgpack
import numpy as np
from numpy.typing import DTypeLike

from ._arrays import Array, bytes_of, dtype_named, wire_array
from ._call import Call, Fields, Message
from ._errors import InvalidArgument, ResourceExhausted
from ._handles import KEEP, Add, Into, Resident, Rows, Target, Temporary, handle_of
from ._regions import Region, find_place, map_region
from ._session import Session

CHUNK_BYTES = 1 << 20

# Below this, copying an array into its message is quicker than sending it from where it is.
_LARGEST_COPIED_BYTES = 1 << 15

NUMBERS = (float, int, bool)  # Not NumPy's, which have a dtype to keep.

_pack_start = functools.partial(struct.Struct(">3sI").pack, b"\x94\x00\xce")
_cached = functools.lru_cache(maxsize=1024)

Uploads = list[tuple[str, Array]]


def plain(method: str, **arguments: Any) -> Call:
    call = Call()
    call.messages = [[_pack([0, call.id, method, [arguments]])]]
    return call


def evaluate(
    session: Session, expr: str, inputs: Mapping[str, Any], into: Into, timeout: float | None
) -> Call:
    call = Call()
    pieces: list[Any] = [_pack_start(call.id), _pack_eval_head(expr, timeout, len(inputs))]
    uploads: Uploads = []
    room_bytes = CHUNK_BYTES
    for name, value in inputs.items():
        room_bytes -= _add_tensor(session, name, name, value, room_bytes, pieces, uploads)
    if into is None:
        call.targets = ()
        pieces.append(b"\xa4into\xc0")
    else:
        entries = into if isinstance(into, tuple | list) else (into,)
        call.targets = targets = [_resolve(session, entry) for entry in entries]
        pieces.append(b"\xa4into" + _pack([_describe_target(session, one) for one in targets]))
    _finish(call, pieces, CHUNK_BYTES - room_bytes, uploads)
    return call


def prepare(expr: str, inputs: Mapping[str, Any]) -> Call:
    return plain("prepare", expr=expr, inputs={name: _describe(inputs[name]) for name in inputs})


def storable(value: Any) -> Array | Resident:
    return value if isinstance(value, Resident) else wire_array(value)


def put(session: Session, value: Any, handle: Resident, timeout: float | None) -> Call:
    call = Call()
    head = _pack_head("put", {"name": handle.name, "deadline_ms": _to_ms(timeout)}, 1)
    pieces: list[Any] = [_pack_start(call.id), head]
    uploads: Uploads = []
    inline_bytes = _add_tensor(session, "tensor", handle.name, value, CHUNK_BYTES, pieces, uploads)
    _finish(call, pieces, inline_bytes, uploads)
    return call


def get(tensor: Resident | str, timeout: float | None) -> Call:
    call = plain("get", name=handle_of(tensor).name, chunked=True, deadline_ms=_to_ms(timeout))
    call.targets = ()
    return call


def handle_for(session: Session, name: Resident | str | None) -> Resident:
    if name is not None:
        return handle_of(name)
    handle = Temporary(f"~{os.urandom(8).hex()}")
    weakref.finalize(handle, _release, session, "drop", name=handle.name)
    return handle


def listed(result: Fields) -> list[Resident]:
    handles = [Resident(tensor["name"]) for tensor in result["tensors"]]
    for handle, tensor in zip(handles, result["tensors"], strict=True):
        handle.dtype, handle.shape = dtype_named(tensor["dtype"]), tuple(tensor["shape"])
    return handles


class Allocation:
    """Surrounds the call that makes a shared array. The region lasts as long as the array."""

    def __init__(self, session: Session, shape: int | Sequence[int], dtype: DTypeLike) -> None:
        element = np.zeros((), dtype_named(dtype) if isinstance(dtype, str) else dtype)
        self._model = np.broadcast_to(wire_array(element), shape)
        self._session = session
        self._region: Region | None = None
        self.call = plain("alloc", bytes=max(self._model.nbytes, 1))
        self.call.wants_descriptor = True

    def __enter__(self) -> "Allocation":
        return self

    def __exit__(self, *_: object) -> None:
        if result := self.call.result:
            if result["descriptor"] is not None:
                os.close(result["descriptor"])
            holder = self if self._region is None else self._region
            weakref.finalize(holder, _release, self._session, "free", region=result["region"])

    def array(self) -> Array:
        result = self.call.result
        if result["descriptor"] is None:
            raise ResourceExhausted("this process has too many open files to map shared memory")
        self._region = map_region(result["descriptor"], self._session, result["region"])
        return np.ndarray(self._model.shape, self._model.dtype, self._region)


def _release(session: Session, method: str, **arguments: Any) -> None:
    """The garbage collector may run anywhere, so this only queues, for the next call to send."""
    if not session.failure:
        session.queue.append(plain(method, **arguments))


def _pack(value: Any) -> bytes:
    try:
        packed: bytes = msgpack.packb(value)
    except (OverflowError, TypeError, ValueError) as error:
        raise InvalidArgument(f"cannot send {value!r:.200}: {error}") from None
    return packed


def _to_ms(timeout: float | None) -> int | None:
    if timeout is None or timeout == math.inf:
        return None
    if not timeout >= 0:
        raise InvalidArgument(f"timeout must be a number of seconds, not {timeout}")
    return math.ceil(timeout * 1000)


def _pack_open_map(fields: Fields, more_count: int) -> bytes:
    """A map whose last entries are yet to be appended."""
    header: bytes = msgpack.Packer().pack_map_header(len(fields) + more_count)
    return header + b"".join(_pack(part) for entry in fields.items() for part in entry)


def _pack_head(method: str, arguments: Fields, more_count: int) -> bytes:
    return _pack(method) + b"\x91" + _pack_open_map(arguments, more_count)


def _pack_data_head(fields: Fields, size_bytes: int) -> bytes:
    return _pack_open_map(fields, 1) + b"\xa4data\xc6" + size_bytes.to_bytes(4, "big")


@_cached
def _pack_eval_head(expr: str, timeout: float | None, input_count: int) -> bytes:
    arguments = {"expr": expr, "chunked": True, "deadline_ms": _to_ms(timeout)}
    return _pack_head("eval", arguments, 2) + _pack("inputs") + _pack_open_map({}, input_count)


@_cached
def _pack_inline_head(key: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    fields = {"dtype": dtype.name, "shape": shape}
    return _pack(key) + _pack_data_head(fields, math.prod(shape) * dtype.itemsize)


@_cached
def _pack_shared(
    key: str, dtype: np.dtype[Any], shape: tuple[int, ...], region: int, offset: int
) -> bytes:
    fields = {"dtype": dtype.name, "shape": shape, "region": region, "offset": offset}
    return _pack(key) + _pack(fields)


@_cached
def _pack_resident(key: str, name: str) -> bytes:
    return _pack(key) + _pack({"name": name})


@functools.lru_cache(maxsize=1024, typed=True)
def _pack_number(key: str, value: float, _sign: float) -> bytes:
    """The sign tells the cache 0.0 from -0.0."""
    return _pack(key) + _pack(value)


def _add_tensor(
    session: Session,
    key: str,
    name: str,
    value: Any,
    room_bytes: int,
    pieces: list[Any],
    uploads: Uploads,
) -> int:
    """Appends an entry of a map. Returns how many of the tensor's bytes are in it."""
    kind = type(value)
    if kind is not np.ndarray or not (value.flags.c_contiguous and value.dtype.isbuiltin):
        if kind in NUMBERS:
            pieces.append(_pack_number(key, value, kind is float and math.copysign(1, value)))
            return 0
        if isinstance(value, Resident):
            pieces.append(_pack_resident(key, value.name))
            return 0
        value = wire_array(value)
    if value.base is not None and (place := find_place(value, session)):
        pieces.append(_pack_shared(key, value.dtype, value.shape, *place))
        return 0
    size_bytes: int = value.nbytes
    if size_bytes > room_bytes:
        pieces.append(_pack(key) + _pack({**_type_of(value), "chunked": True}))
        uploads.append((name, value))
        return 0
    pieces += _pack_inline_head(key, value.dtype, value.shape), value
    return size_bytes


def _finish(call: Call, pieces: list[Any], inline_bytes: int, uploads: Uploads) -> None:
    message: Message
    if inline_bytes <= _LARGEST_COPIED_BYTES or len(pieces) > 64:
        message = [b"".join(pieces)]
    else:
        message = [piece if type(piece) is bytes else bytes_of(piece) for piece in pieces]
    call.messages = messages = [message]
    for name, array in uploads:
        data = bytes_of(array)
        heads: dict[int, bytes] = {}
        for start in range(0, len(data), CHUNK_BYTES):
            part = data[start : start + CHUNK_BYTES]
            if len(part) not in heads:
                fields = _pack_data_head({"id": call.id, "input": name}, len(part))
                heads[len(part)] = b"\x93\x02\xa5chunk\x91" + fields
            messages.append([heads[len(part)], part])


_name_of = functools.lru_cache(maxsize=64)(operator.attrgetter("name"))  # NumPy takes microseconds.


def _type_of(array: Array) -> Fields:
    return {"dtype": _name_of(array.dtype), "shape": array.shape}


def _describe(value: Any) -> Any:
    if type(value) in NUMBERS:
        return value
    if isinstance(value, Resident):
        return {"name": value.name}
    return _type_of(value if isinstance(value, np.ndarray) else wire_array(value))


def _resolve(session: Session, target: Target) -> Any:
    if target is KEEP or isinstance(target, str):
        return handle_for(session, None if target is KEEP else target)
    if isinstance(target, Add):
        return Add(handle_of(target.tensor))
    if isinstance(target, Rows):
        return Rows(handle_of(target.tensor), operator.index(target.start))
    return target


def _describe_target(session: Session, target: Any) -> Fields | None:
    if target is None:
        return None
    if isinstance(target, Resident):
        return {"name": target.name}
    if isinstance(target, np.ndarray):
        if not (target.flags.c_contiguous and target.flags.writeable and target.dtype.isnative):
            raise InvalidArgument("an array for `into` must be writable, little-endian, in C order")
        fields = _type_of(target)
        if place := find_place(target, session):
            fields["region"], fields["offset"] = place
        return fields
    if isinstance(target, Add):
        return {"name": handle_of(target.tensor).name, "add": True}
    if isinstance(target, Rows):
        return {"name": handle_of(target.tensor).name, "start": target.start}
    raise InvalidArgument(
        f"`into` takes None, KEEP, a name, a Resident, Add, Rows or an array, not {target!r:.80}"
    )
