"""Lets many threads make blocking calls on one connection, with no thread of its own.

One caller at a time drives: it moves everyone's bytes until its own call has ended, and then wakes
another. A lone caller so never waits for a lock or a switch of threads.
"""

import contextlib
import math
import queue
import select
import socket
from time import monotonic
from typing import Any

from ._call import Call
from ._errors import DeadlineExceeded, Unavailable
from ._transport import Transport

# How long the daemon is given to report a deadline or to confirm a cancel.
GRACE_S = 1.0

# Waking from a sleep can take several times as long as a small request does.
_SPIN_S = 200e-6
_LONGEST_REST = 1024

# In case the thread that was to wake a waiter was interrupted.
_NAP_S = 0.25

_READING = select.POLLIN
_WRITING = select.POLLIN | select.POLLOUT


def unanswered(timeout: float | None) -> DeadlineExceeded:
    return DeadlineExceeded(
        f"the daemon did not answer in {timeout} s; the request may or may not have taken effect"
    )


class Driver:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.session = transport.session
        # `setdefault` claims the seat. Unlike with a lock, an interrupted caller knows if it has.
        self._seat: dict[None, Call] = {}
        self._waiters: dict[Call, queue.SimpleQueue[None]] = {}
        self._bell, self._rope = socket.socketpair()
        self._rope.setblocking(False)
        self._bell_number = self._bell.fileno()
        self._events = _READING
        self._poll = select.poll()
        self._poll.register(self._bell, select.POLLIN)
        self._poll.register(transport.socket, self._events)
        self._rest = 0  # How many waits sleep at once after the next spin that fails.
        self._rest_left = 0

    def run(self, call: Call, timeout: float | None = None) -> Any:
        try:
            self.session.queue.append(call)
            self._await(call, math.inf if timeout is None else monotonic() + timeout + GRACE_S)
        except BaseException:
            self._give_up(call, GRACE_S)
            raise
        if not call.is_done:
            self._give_up(call, 0)
            raise unanswered(timeout)
        return call.outcome()

    def close(self) -> None:
        """Other threads' calls fail first, so that none is left polling a closed descriptor."""
        self.session.failure = self.session.failure or Unavailable("the client is closed")
        last = Call()
        while self._seat.setdefault(None, last) is not last:
            self._ring()
            select.select([], [], [], 0.001)
        try:
            self.session.fail(self.session.failure)
            self.release()
        finally:
            self._leave(last)

    def release(self) -> None:
        """Closes this process's descriptors, and sends nothing."""
        for one in (self.transport.socket, self._bell, self._rope):
            one.close()

    def _give_up(self, call: Call, patience_s: float) -> None:
        self._leave(call)
        if not call.is_done:
            self.session.cancel(call)
            self._await(call, monotonic() + patience_s)

    def _await(self, call: Call, limit: float) -> None:
        try:
            if self._seat.setdefault(None, call) is call or self._wait_for_seat(call, limit):
                self._drive(call, limit)
        finally:
            self._leave(call)

    def _leave(self, call: Call) -> None:
        if self._seat.get(None) is call:
            del self._seat[None]
        if self._waiters:
            self._waiters.pop(call, None)
            if not self._seat:
                # If that one has ended meanwhile, it passes this on as it leaves.
                for signals in list(self._waiters.values())[:1]:
                    signals.put(None)

    def _wait_for_seat(self, call: Call, limit: float) -> bool:
        signals: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._waiters[call] = signals
        call.wake = lambda: signals.put(None)
        self._ring()
        while not call.is_done:
            if self._seat.setdefault(None, call) is call:
                del self._waiters[call]
                return True
            if (left_s := limit - monotonic()) <= 0:
                break
            with contextlib.suppress(queue.Empty):
                signals.get(timeout=min(left_s, _NAP_S))
        return False

    def _ring(self) -> None:
        with contextlib.suppress(OSError):  # It is ringing already, or closed.
            self._rope.send(b"\0")

    def _drive(self, call: Call, limit: float) -> None:
        transport, session = self.transport, self.session
        while not session.failure:
            has_more = transport.send()
            # The daemon closes a connection that rests within a message.
            if call.is_done and (not has_more or self._waiters):
                return
            if session.is_behind or transport.has_unread or self._wait(has_more, limit):
                transport.receive()
                if call.is_done and not has_more:
                    return
            if limit != math.inf and monotonic() >= limit:
                return
        session.fail(session.failure)
        with contextlib.suppress(OSError):
            transport.socket.shutdown(socket.SHUT_RDWR)

    def _wait(self, wants_to_write: bool, limit: float) -> bool:
        """Returns whether there is something to receive."""
        if self.session.failure:
            return False
        if (events := _WRITING if wants_to_write else _READING) != self._events:
            self._poll.modify(self.transport.socket, events)
            self._events = events
        ready = self._spin() or self._poll.poll(min(max(limit - monotonic(), 0), 3600) * 1000)
        is_readable = False
        for number, happened in ready:
            if number == self._bell_number:
                self._bell.recv(4096)
            elif happened != select.POLLOUT:
                is_readable = True
        return is_readable

    def _spin(self) -> list[tuple[int, int]] | None:
        """Polls for as long as that pays. It does not when requests are long, or when the daemon
        needs this very processor, and then each try is followed by a longer rest."""
        if self._rest_left or self._waiters:
            self._rest_left = max(self._rest_left - 1, 0)
            return None
        poll = self._poll.poll
        end = monotonic() + _SPIN_S
        while not (ready := poll(0)):
            if monotonic() > end:
                self._rest_left, self._rest = self._rest, min(2 * self._rest + 1, _LONGEST_REST)
                return None
        self._rest >>= 1
        return ready
