"""The state of one connection, free of I/O.

Any thread may `queue` and `cancel`. The rest is for one thread at a time, which moves the bytes.

Ctrl-C raises at any call or loop. So that it never tears the stream, each change of state here is
one assignment statement, or else can be repeated, and the transport leaves what it has done in
`sent` and `arrived` for the next step to account for.
"""

import copy
import os
from collections import deque
from typing import Any

import msgpack

from ._call import Call, Message
from ._errors import Cancelled, Error, Internal, ResourceExhausted, error_of

_MAX_IN_FLIGHT = 1024
_NO_REQUEST = 2**32 - 1

# How a tensor's bytes start if they are 64 KiB or more: the key, and a bin with four bytes of size.
_LARGE_DATA = b"\xa4data\xc6"
_EMPTY_DATA = b"\xa4data\xc4\x00"
_LONGEST_HEAD_BYTES = 512

_DISCARDED = memoryview(bytearray(1 << 18))


class Session:
    def __init__(self) -> None:
        self.queue: deque[Call] = deque()
        self.failure: Error | None = None
        self._cancels: deque[Call] = deque()
        self._flights: dict[int, Call] = {}

        self.unsent: Message = []  # What is left of one message.
        self.sent: list[int] = []

        self.arrived: list[Any] = []  # Bytes, or a count of those that were put in `space()`.
        self.is_behind = False  # Whether `digest` has yet to see them.
        self.payload: tuple[int, int, int] | None = None  # Id, output, and bytes still to come.
        self._framer: tuple[Any, int] | None = None  # And how many of `arrived` it has had.
        self.allocs: set[int] = set()  # Those in flight, whose descriptors a plain read would drop.
        self.descriptors: list[int] = []

    def cancel(self, call: Call) -> None:
        call.is_cancelled = True
        self._cancels.append(call)

    def fail(self, error: Error) -> None:
        """Ends every call, now and from now on."""
        self.failure = error = self.failure or error
        for call in list(self._flights.values()):
            self._end(call, copy.copy(error))
        while self.queue:
            self._end(self.queue[0], copy.copy(error))
            self.queue.popleft()
        self.unsent, self.sent, self.arrived, self.payload = [], [], [], None
        while self.descriptors:
            os.close(self.descriptors.pop())

    def to_send(self) -> Message:
        """What may be written now. The count of bytes that were goes into `sent`."""
        if self.sent:
            count = self.sent[0]
            rest: Message = []
            for piece in self.unsent:
                if count < len(piece):
                    rest.append(memoryview(piece)[max(count, 0) :])
                count -= len(piece)
            self.unsent, self.sent = rest, []
        while not self.unsent and self._cancels:
            if (request_id := self._cancels[0].id) in self._flights:
                self.unsent = [msgpack.packb([2, "cancel", [{"id": request_id}]])]
            self._cancels.popleft()
        queue = self.queue
        while queue and not self.unsent:
            call = queue[0]
            count = call.handed_count
            if call.is_cancelled or call.is_done:
                if count == 0:
                    self._end(call, Cancelled("the request was cancelled before it was sent"))
            elif count < len(call.messages):
                if count == 0 and len(self._flights) >= _MAX_IN_FLIGHT:
                    break
                if call.wants_descriptor:
                    self.allocs.add(call.id)
                self._flights[call.id] = call
                self.unsent, call.handed_count = call.messages[count], count + 1
                if count + 1 < len(call.messages):
                    break
            queue.popleft()
        return self.unsent

    def space(self) -> memoryview:
        """Where the bytes of `payload` belong."""
        assert self.payload
        request_id, output, size_bytes = self.payload
        call = self._flights.get(request_id)
        if call is None or call.is_cancelled:  # Its caller may be using the array again.
            return _DISCARDED[:size_bytes]
        return call.unfilled[output][:size_bytes]

    def digest(self) -> None:
        try:
            while self.arrived:
                if self.payload:
                    self._take_payload()
                elif not self._take_message():
                    break
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise Internal(f"cannot read the daemon's reply: {error!r}") from error
        self.is_behind = False

    def _take_message(self) -> bool:
        if len(self.arrived) == 1:
            try:
                message, rest = msgpack.unpackb(self.arrived[0]), []
            except msgpack.ExtraData as more:
                message, rest = more.unpacked, [more.extra]
            except ValueError:
                return self._take_head() or self._take_pieces()
            self._dispatch(message, rest)
            return True
        return self._take_pieces()

    def _take_head(self) -> bool:
        """Reads a message that ends in large data by passing that off as empty, so that the data
        can go straight to its array."""
        start = self.arrived[0]
        at = start.find(_LARGE_DATA, 0, _LONGEST_HEAD_BYTES)
        end = at + len(_LARGE_DATA) + 4
        if at < 0 or end > len(start):
            return False
        try:
            message = msgpack.unpackb(start[:at] + _EMPTY_DATA)
        except ValueError:
            return False
        if message[0] == 2:
            request_id, output = message[2][0]["id"], message[2][0]["output"]
        else:
            tensors = _tensors_in(message[3])
            request_id, output = message[1], len(tensors) - 1
            del tensors[output]["data"]
            self._respond(message)
        self._expect(request_id, output, int.from_bytes(start[end - 4 : end], "big"), start[end:])
        return True

    def _take_pieces(self) -> bool:
        # It is put back only when whole, so after an interruption a new one starts over.
        framer, fed_count = self._framer or (msgpack.Unpacker(max_buffer_size=0), 0)
        self._framer = None
        for piece in self.arrived[fed_count:]:
            framer.feed(piece)
        try:
            message = framer.unpack()
        except msgpack.OutOfData:
            self._framer = framer, len(self.arrived)
            return False
        rest = framer.read_bytes(sum(map(len, self.arrived)) - framer.tell())
        self._dispatch(message, [rest] if rest else [])
        return True

    def _dispatch(self, message: Any, rest: list[bytes]) -> None:
        if message[0] == 1:
            self._respond(message)
            self.arrived = rest
        elif message[:2] == [2, "chunk"]:
            chunk = message[2][0]
            data = chunk["data"]
            self._expect(chunk["id"], chunk["output"], len(data), b"".join([data, *rest]))
        else:
            raise ValueError("it is neither a response nor a chunk")

    def _expect(self, request_id: int, output: int, size_bytes: int, rest: bytes) -> None:
        call = self._flights.get(request_id)
        if call and size_bytes > len(call.unfilled[output]):
            raise ValueError(f"{size_bytes} bytes overrun output {output}")
        payload = (request_id, output, size_bytes) if size_bytes else None
        self.payload, self.arrived = payload, [rest] if rest else []

    def _take_payload(self) -> None:
        assert self.payload
        request_id, output, size_bytes = self.payload
        count, rest = self.arrived[0], []
        if type(count) is not int:
            data, space = count, self.space()
            count = min(len(data), len(space))
            space[:count] = memoryview(data)[:count]
            rest = [data[count:]] if count < len(data) else []
        payload = (request_id, output, size_bytes - count) if count < size_bytes else None
        call = self._flights.get(request_id)
        if call and count < call.missing_bytes:
            state = call.unfilled[output][count:], call.missing_bytes - count, payload, rest
            call.unfilled[output], call.missing_bytes, self.payload, self.arrived = state
            return
        if call:
            self._end(call)
        self.payload, self.arrived = payload, rest

    def _respond(self, message: Any) -> None:
        _, request_id, error, result = message
        if request_id == _NO_REQUEST:
            raise error_of(*error)
        call = self._flights.get(request_id)
        if call is None:
            return
        if error:
            self._end(call, error_of(*error))
        elif call.targets is None:
            if call.wants_descriptor and call.result is None:
                self._take_descriptor(call, result)
            call.result = call.result or result
            self._end(call)
        else:
            try:
                call.take_outputs(_tensors_in(result))
            except MemoryError as cause:
                self._end(call, ResourceExhausted(str(cause)))
            except Error as cause:
                self._end(call, cause)
            if not call.missing_bytes:
                self._end(call)

    def _take_descriptor(self, call: Call, result: dict[str, Any]) -> None:
        # The system drops a descriptor that this process has no room for.
        result["descriptor"] = self.descriptors[0] if self.descriptors else None
        call.result, self.descriptors = result, self.descriptors[1:]

    def _end(self, call: Call, error: Error | None = None) -> None:
        if not call.is_done:
            call.error, call.is_done = error, True
        if call.wake:
            call.wake()
        if call.wants_descriptor:
            self.allocs.discard(call.id)
        self._flights.pop(call.id, None)


def _tensors_in(result: Any) -> Any:
    return result["outputs"] if "outputs" in result else [result["tensor"]]
