"""Runs a daemon on a socket and a cache directory of its own.

    with Daemon("cpu") as daemon, daemon.connect() as client:
        ...

$FUSEWIRE_BUILD is where the programs are, and $FUSEWIRE_DAEMON_WRAPPER goes in front of the
daemon's command, as in `compute-sanitizer --error-exitcode 1`.
"""

import os
import re
import shlex
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.support.processes import descendant_count
from tests.support.rpc import Client
from tests.support.tls import certificate

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("FUSEWIRE_BUILD", "build")
PATIENCE_S = 120

# The program and the device of each back end.
BACKENDS = {
    "cpu": ("fusewired", "cpu"),
    "shim": ("tests/fusewired-shim", "cuda:0"),
    "cuda": ("fusewired", "cuda:0"),
}


class DaemonError(Exception):
    """The daemon did not start, did not stop or exited with a failure. Holds its log."""


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE_S} s until {what}")
        time.sleep(0.005)


def add_account(path: Path, name: str, *quotas: str) -> str:
    """Returns its token."""
    command = [str(BUILD / "fusewired"), f"--accounts={path}", f"--add-account={name}", *quotas]
    return subprocess.check_output(command, text=True).strip()


class Daemon:
    """Starts on entry and stops on exit. In between, `stop` and `start` keep the disk cache."""

    def __init__(
        self,
        backend: str,
        *options: str,
        socket_path: Path | None = None,
        with_tcp: bool = False,
        with_tls: bool = False,
    ) -> None:
        # Not pytest's tmp_path, which can be too long for a socket.
        self.directory = Path(tempfile.mkdtemp(prefix="fusewire-"))
        self.socket_path = socket_path or self.directory / "socket"
        self.address = f"unix:{self.socket_path}"
        self.cache_dir = self.directory / "cache"
        self._log_path = self.directory / "log"
        program, device = BACKENDS[backend]
        self._command = [
            *shlex.split(os.environ.get("FUSEWIRE_DAEMON_WRAPPER", "")),
            str(BUILD / program),
            *("--listen", self.address, "--device", device, "--cache-dir", str(self.cache_dir)),
            *options,
        ]
        self.accounts_path = self.directory / "accounts"
        self.token = ""
        if with_tcp or with_tls:
            self.token = add_account(self.accounts_path, "first")
            self._command += ["--listen=tcp://127.0.0.1:0", f"--accounts={self.accounts_path}"]
        self._has_tls = with_tls
        if with_tls:
            self.certificate = certificate(self.directory)
            self._command += [
                "--listen=tls://127.0.0.1:0",
                f"--tls-cert={self.certificate.path}",
                f"--tls-key={self.certificate.key_path}",
            ]
        self._process: subprocess.Popen[bytes] | None = None
        self.pid = 0

    def __enter__(self) -> "Daemon":
        try:
            self.start()
        except BaseException:
            self._discard()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop()
        finally:
            self._discard()

    def connect(self) -> Client:
        return Client(self.socket_path)

    def log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def endpoint(self, scheme: str) -> tuple[str, int]:
        wait_until(lambda: "ready" in self.log(), "the daemon names its port")
        return "127.0.0.1", int(re.findall(rf"{scheme}://127.0.0.1:(\d+)", self.log())[-1])

    @property
    def tcp_endpoint(self) -> tuple[str, int]:
        return self.endpoint("tcp")

    @property
    def tls_address(self) -> str:
        return "tls://{}:{}".format(*self.endpoint("tls"))

    @property
    def tcp_address(self) -> str:
        return "tcp://{}:{}".format(*self.tcp_endpoint)

    def peak_memory_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def processor_s(self) -> float:
        """What the threads that are still alive have used."""
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def descriptor_count(self) -> int:
        """Less the socket to each of its compilers, which come and go by themselves."""
        compilers = descendant_count(self.pid)
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir())) - compilers

    def start(self) -> None:
        """Returns once the daemon answers."""
        # Temporary files then go with the directory, even after a crash.
        environment = {**os.environ, "TMPDIR": str(self.directory)}
        with self._log_path.open("ab") as log:
            self._process = subprocess.Popen(
                self._command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.pid = self._process.pid
        wait_until(self._answers, "the daemon answers")

    def reload(self) -> str:
        """Returns what the daemon logs about it."""
        before = len(self.log())
        self._signal(signal.SIGHUP)
        last = "certificate" if self._has_tls else "accounts"
        wait_until(lambda: re.search(f"the (old )?{last}", self.log()[before:]), "it has reloaded")
        return self.log()[before:]

    def terminate(self) -> None:
        """Asks the daemon to stop, and does not wait."""
        self._signal(signal.SIGTERM)

    def wait(self) -> None:
        """Waits for the exit, which must be clean: a failure is how sanitizers report."""
        if self._process is None:
            return
        try:
            status = self._process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            self.kill()
            raise DaemonError(f"the daemon did not stop:\n{self.log()}") from None
        self._process = None
        if status != 0:
            raise DaemonError(f"the daemon exited with status {status}:\n{self.log()}")

    def stop(self) -> None:
        self.terminate()
        self.wait()

    def kill(self) -> None:
        """Ends the daemon as a crash would."""
        if self._process is not None:
            self._signal(signal.SIGKILL)
            self._process.wait()
            self._process = None

    def _signal(self, number: int) -> None:
        if self._process is not None and self._process.poll() is None:
            os.kill(self.pid, number)

    def _answers(self) -> bool:
        assert self._process is not None
        if (status := self._process.poll()) is not None:
            raise DaemonError(f"the daemon exited at start with status {status}:\n{self.log()}")
        try:
            with self.connect() as client:
                client.call("hello")
                credentials = client.socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        except (FileNotFoundError, ConnectionError):
            return False
        # A wrapper may run the daemon as its child, and need not pass signals on.
        (listener, _, _) = struct.unpack("3i", credentials)
        if not _descends_from(listener, self._process.pid):
            return False
        self.pid = listener
        return True

    def _discard(self) -> None:
        self.kill()
        shutil.rmtree(self.directory)


def _descends_from(pid: int, ancestor: int) -> bool:
    while pid not in (0, ancestor):
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return pid == ancestor
