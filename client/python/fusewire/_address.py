"""Where the daemon is and how to prove who we are, by the rules of the C client."""

import ipaddress
import os
import re
import socket
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._errors import InvalidArgument, PermissionDenied, Unauthenticated, Unavailable

_LONGEST_PATH_BYTES = 107


@dataclass(frozen=True)
class Address:
    text: str
    family: socket.AddressFamily
    endpoint: Any
    host: str = ""
    is_default: bool = False

    @property
    def is_unix(self) -> bool:
        return self.family == socket.AF_UNIX

    @property
    def is_tls(self) -> bool:
        return self.text.startswith("tls://")

    def no_daemon(self) -> Unavailable:
        command = "fusewired" if self.is_default else f"fusewired --listen {self.text!r}"
        if not self.is_unix:
            command += " --accounts FILE"
        if self.is_tls:
            command += " --tls-cert FILE --tls-key FILE"
        return Unavailable(f"no daemon is listening on {self.text!r}; start one with: {command}")

    def check_directory(self) -> None:
        """Anyone can make the default directory first, and so pose as the daemon."""
        if not self.is_default:
            return
        directory = Path(self.endpoint).parent
        try:
            status = directory.lstat()
        except OSError:
            raise self.no_daemon() from None
        mode = status.st_mode
        if not stat.S_ISDIR(mode) or status.st_uid != os.geteuid() or mode & 0o077:
            raise PermissionDenied(
                f"{str(directory)!r} must be a directory, not a link, that only you can enter; "
                f"it has owner {status.st_uid} and mode {mode & 0o777:03o}"
            )


def choose_address(text: str | None) -> Address:
    if text is not None:
        return _parse(text)
    if variable := os.environ.get("FUSEWIRE_ADDRESS"):
        try:
            return _parse(variable)
        except InvalidArgument as error:
            raise InvalidArgument(f"FUSEWIRE_ADDRESS: {error}") from None
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    directory = f"{runtime}/fusewire" if runtime[:1] == "/" else f"/tmp/fusewire-{os.geteuid()}"
    return _of_path(f"{directory}/socket", is_default=True)


def choose_token(token: str | None, address: Address) -> str:
    token = (os.environ.get("FUSEWIRE_TOKEN", "") if token is None else token).strip()
    if not token and not address.is_unix:
        raise Unauthenticated(f"{address.text!r} needs a token; set FUSEWIRE_TOKEN")
    return token


def _parse(text: str) -> Address:
    if text.startswith("unix:") and text != "unix:":
        return _of_path(text.removeprefix("unix:"))
    if not text.startswith(("tcp://", "tls://")):
        raise InvalidArgument(
            f"address {text!r} is not of the form unix:PATH, tcp://HOST:PORT or tls://HOST:PORT"
        )
    address = _of_host(text)
    if not address.is_tls and not ipaddress.ip_address(address.endpoint[0]).is_loopback:
        raise InvalidArgument(
            f"address {text!r}: TCP is not encrypted, so its host must be on loopback, "
            "as 127.0.0.1 is; between machines, use tls://"
        )
    return address


def _of_path(path: str, is_default: bool = False) -> Address:
    if (size_bytes := len(os.fsencode(path))) > _LONGEST_PATH_BYTES:
        raise InvalidArgument(
            f"the socket path {path!r} is too long: "
            f"{size_bytes} bytes, over the limit of {_LONGEST_PATH_BYTES}"
        )
    return Address(f"unix:{path}", socket.AF_UNIX, path, is_default=is_default)


def _of_host(text: str) -> Address:
    match = re.fullmatch(r"\w+://(?:\[(.+)\]|(.+)):([0-9]{1,5})", text)
    if not match or int(match[3]) > 65535:
        raise InvalidArgument(f"address {text!r}: expected HOST:PORT, with a port up to 65535")
    host = match[1] or match[2]
    try:
        found = socket.getaddrinfo(host, int(match[3]), type=socket.SOCK_STREAM)
    except (OSError, ValueError) as error:
        raise InvalidArgument(f"address {text!r}: {error}") from None
    # The daemon chooses the same one. Trying each in turn could give the token to a stranger.
    family, *_, endpoint = next((one for one in found if one[0] == socket.AF_INET), found[-1])
    return Address(text, family, endpoint, host)
