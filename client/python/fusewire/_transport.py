"""Moves a session's bytes over a socket, and never blocks once it is connected.

`results.extend(map(function, (argument,)))` keeps a result even if Ctrl-C raises as the function
returns, because no Python code runs in between.
"""

import array
import os
import select
import socket
import ssl

from ._address import Address
from ._call import Message
from ._errors import Error, InvalidArgument, PermissionDenied, Unauthenticated, Unavailable
from ._session import Session

PATIENCE_S = 10

_READ_BYTES = 1 << 16
_DESCRIPTOR_ROOM_BYTES = socket.CMSG_SPACE(256 * 4)
_TLS_TURN_BYTES = 1 << 18

# OpenSSL's verdicts on a certificate whose signer it does not know.
_UNKNOWN_SIGNER = (18, 19, 20)


class Transport:
    has_unread = False  # Whether there is more to receive than polling the socket shows.

    def __init__(self, address: Address, connected: socket.socket) -> None:
        connected.setblocking(False)
        self.address = address
        self.socket = connected
        self.session = Session()
        self._room = select.poll()
        self._room.register(connected, select.POLLOUT)
        self._is_full = False

    def send(self) -> bool:
        """Writes what the socket takes, up to the end of a message. Returns whether more waits."""
        session = self.session
        if not (message := session.to_send()):
            return False
        if self._is_full and not self._room.poll(0):
            return True
        try:
            self._write(message)
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            pass
        except OSError as error:
            if error.errno is None:  # From a signal's handler.
                raise
            # A daemon that hangs up may first have answered other requests, or said why.
            while self.receive():
                pass
            session.fail(_failure("send to", self.address, error))
        self._is_full = has_more = bool(session.to_send())
        return has_more

    def receive(self) -> bool:
        """Returns whether anything came."""
        session = self.session
        try:
            if not session.is_behind:
                session.is_behind = True
                self._read()
            if session.arrived and not session.arrived[-1]:
                raise ConnectionResetError(0, "")
            session.digest()
            return not session.failure
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            session.is_behind = False
        except Error as error:
            session.fail(error)
        except ConnectionResetError:
            session.fail(Unavailable(f"the daemon at {self.address.text!r} closed the connection"))
        except OSError as error:
            if error.errno is None:
                raise
            session.fail(_failure("receive from", self.address, error))
        return False

    def _write(self, message: Message) -> None:
        if len(message) == 1:
            self.session.sent.extend(map(self.socket.send, message))
        else:
            self.session.sent.extend(map(self.socket.sendmsg, (message,)))

    def _read(self) -> None:
        session = self.session
        if session.allocs and self.address.is_unix:
            self._read_with_descriptors()
        elif session.payload:
            session.arrived.extend(map(self.socket.recv_into, (session.space(),)))
        else:
            session.arrived.extend(map(self.socket.recv, (_READ_BYTES,)))

    def _read_with_descriptors(self) -> None:
        with _Unbroken(self.session):
            flags = getattr(socket, "MSG_CMSG_CLOEXEC", 0)
            data, controls, _, _ = self.socket.recvmsg(_READ_BYTES, _DESCRIPTOR_ROOM_BYTES, flags)
            for _, _, descriptors in controls:
                self.session.descriptors += array.array("i", descriptors)
            self.session.arrived.append(data)


class _TlsTransport(Transport):
    """OpenSSL moves 16 KiB at a time, so large transfers loop here, where a turn costs least."""

    socket: ssl.SSLSocket

    def _write(self, message: Message) -> None:
        piece, count = memoryview(message[0]), 0
        with _Unbroken(self.session):
            try:
                while count < min(len(piece), _TLS_TURN_BYTES):
                    count += self.socket.write(piece[count:])
            finally:
                self.session.sent.append(count)

    def _read(self) -> None:
        with _Unbroken(self.session):
            self.has_unread = False
            if self.session.payload:
                self.session.arrived.append(self._fill(self.session.space()[:_TLS_TURN_BYTES]))
            else:
                self.session.arrived.append(self.socket.read(_READ_BYTES))
            self.has_unread = self.socket.pending() > 0

    def _fill(self, space: memoryview) -> int:
        count = 0
        try:
            while count < len(space) and (more := self.socket.recv_into(space[count:])):
                count += more
        except ssl.SSLWantReadError:
            if not count:
                raise
        return count


class _Unbroken:
    """Around a step that loses bytes if it is interrupted. The connection then ends."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error and getattr(error, "errno", None) is None:
            self._session.failure = Unavailable("a transfer was interrupted; connect again")


def open_transport(address: Address, ca_file: str | os.PathLike[str] | None) -> Transport:
    address.check_directory()
    connection = socket.socket(address.family)
    try:
        if not address.is_unix:
            connection.settimeout(PATIENCE_S)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            connection.connect(address.endpoint)
        except (FileNotFoundError, ConnectionRefusedError):
            raise address.no_daemon() from None
        except OSError as error:
            raise _failure("connect to", address, error) from None
        if address.is_tls:
            return _TlsTransport(address, _shake_hands(connection, address, _trust(ca_file)))
        return Transport(address, connection)
    except BaseException:
        connection.close()
        raise


def _failure(action: str, address: Address, cause: OSError) -> Error:
    kind = PermissionDenied if isinstance(cause, PermissionError) else Unavailable
    return kind(f"cannot {action} the daemon at {address.text!r}: {cause.strerror or cause}")


def _trust(ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    path = ca_file or os.environ.get("FUSEWIRE_CA_FILE")
    if not path:
        context.set_default_verify_paths()
        return context
    try:
        context.load_verify_locations(path)
    except OSError as error:
        source = "ca_file" if ca_file else "FUSEWIRE_CA_FILE"
        raise InvalidArgument(f"{source} {os.fspath(path)!r}: {error.strerror}") from None
    # So that the file may hold the daemon's own certificate, whoever signed it.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _shake_hands(plain: socket.socket, address: Address, context: ssl.SSLContext) -> ssl.SSLSocket:
    try:
        return context.wrap_socket(plain, server_hostname=address.host)
    except ssl.SSLCertVerificationError as error:
        message = f"the certificate of {address.text!r} is not trusted: {error.verify_message}"
        if error.verify_code in _UNKNOWN_SIGNER:
            message += "; name a file with its signer's in FUSEWIRE_CA_FILE"
        raise Unauthenticated(message) from None
    except OSError as error:
        raise Unavailable(f"the TLS handshake with {address.text!r} failed: {error}") from None
