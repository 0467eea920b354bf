"""Moves a connection's bytes from an asyncio event loop."""

import asyncio
from typing import Any

from ._call import Call
from ._driver import GRACE_S, unanswered
from ._errors import Unavailable
from ._transport import Transport

# So that a large transfer leaves other tasks their turns.
_STEPS_A_TURN = 8


class LoopDriver:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.session = transport.session
        self._loop = asyncio.get_running_loop()
        self._number = transport.socket.fileno()
        self._is_writing = False
        self._loop.add_reader(self._number, self._receive)

    async def run(self, call: Call, timeout: float | None = None) -> Any:
        if asyncio.get_running_loop() is not self._loop:
            raise RuntimeError("this client belongs to another event loop")
        self.session.queue.append(call)
        try:
            await self._await(call, None if timeout is None else timeout + GRACE_S)
        except asyncio.CancelledError:
            self.session.cancel(call)
            await self._await(call, GRACE_S)
            raise
        if not call.is_done:
            self.session.cancel(call)
            self._send()
            raise unanswered(timeout)
        return call.outcome()

    def close(self) -> None:
        self.session.fail(Unavailable("the client is closed"))
        if self.transport.socket.fileno() >= 0:
            self._loop.remove_reader(self._number)
            self._loop.remove_writer(self._number)
            self.transport.socket.close()

    async def _await(self, call: Call, patience_s: float | None) -> None:
        woken = self._loop.create_future()

        def wake() -> None:
            if not woken.done():
                woken.set_result(None)

        call.wake = wake
        self._send()
        timer = None if patience_s is None else self._loop.call_later(patience_s, wake)
        try:
            if not call.is_done:
                await woken
        finally:
            if timer:
                timer.cancel()

    def _send(self) -> None:
        has_more = not self.session.failure and self.transport.send()
        if self.session.failure:
            self.close()
        elif has_more != self._is_writing:
            self._is_writing = has_more
            if has_more:
                self._loop.add_writer(self._number, self._send)
            else:
                self._loop.remove_writer(self._number)

    def _receive(self) -> None:
        transport, session = self.transport, self.session
        for _ in range(_STEPS_A_TURN):
            if session.failure or not (transport.receive() and session.payload):
                break
        if transport.has_unread and not session.failure:
            self._loop.call_soon(self._receive)
        self._send()  # A call may have been waiting for one of those in flight to end.
