"""Clients of several accounts, by each way that a daemon can be reached."""

import os
from dataclasses import dataclass
from pathlib import Path

from tests.support.daemon import Daemon, add_account
from tests.support.rpc import Client
from tests.support.tls import Certificate

WAYS = ("unix", "tcp", "tls")


@dataclass(frozen=True)
class Entrance:
    """An account and a way to the daemon. It can be handed to another process."""

    way: str
    token: str
    address: str
    endpoint: Path | tuple[str, int]
    certificate: Certificate | None = None

    def connect_as_stranger(self, timeout_s: float = 300) -> Client:
        tls = self.certificate.client_context() if self.certificate else None
        return Client(self.endpoint, timeout_s, tls)

    def connect(self, timeout_s: float = 300) -> Client:
        client = self.connect_as_stranger(timeout_s)
        try:
            client.call("hello", token=self.token)
        except BaseException:
            client.close()
            raise
        return client

    def environment(self) -> dict[str, str]:
        """For the command."""
        settings = {"FUSEWIRE_ADDRESS": self.address, "FUSEWIRE_TOKEN": self.token}
        if self.certificate:
            settings["FUSEWIRE_CA_FILE"] = str(self.certificate.path)
        return {**os.environ, **settings}


def add_accounts(daemon: Daemon, count: int) -> list[str]:
    """Returns their tokens. The daemon has a TCP listener, and has not started yet."""
    return [add_account(daemon.accounts_path, f"guest-{number}") for number in range(count)]


def entrance_of(daemon: Daemon, token: str, way: str = "unix") -> Entrance:
    if way == "unix":
        return Entrance(way, token, daemon.address, daemon.socket_path)
    if way == "tcp":
        return Entrance(way, token, daemon.tcp_address, daemon.tcp_endpoint)
    return Entrance(way, token, daemon.tls_address, daemon.endpoint(way), daemon.certificate)
