"""A forked child must not touch its parent's connections, so its clients make their own."""

import os
import weakref
from typing import Protocol


class Forgetful(Protocol):
    def _forget_connection(self) -> None: ...


clients: weakref.WeakSet[Forgetful] = weakref.WeakSet()


def _forget_connections() -> None:
    for client in clients:
        client._forget_connection()


os.register_at_fork(after_in_child=_forget_connections)
