"""What the tests of the packages and of deploy/ have in common."""

import socket
import subprocess
import tempfile
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.daemon import PATIENCE_S, ROOT, wait_until

DEPLOY = ROOT / "deploy"
POINTS = np.array([[3, 4], [5, 12], [8, 15]], np.float32)
LENGTHS = [5, 13, 17]
MAIN_JOB = "sqrt(sum(x * x, axis=1))"


def run(*words: Any, **options: Any) -> str:
    """Returns what the command prints on either stream. It must succeed."""
    done = subprocess.run(
        words,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE_S,
        **options,
    )
    assert done.returncode == 0, done.stdout
    return str(done.stdout)


def make(*words: str) -> str:
    return run("make", "-C", ROOT, "LDCONFIG=true", *words)


@contextmanager
def running(*words: Any, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def short_directory() -> Iterator[Path]:
    """pytest's tmp_path can be too long for a socket."""
    with tempfile.TemporaryDirectory(prefix="fusewire-") as name:
        yield Path(name)


@contextmanager
def supervised(*words: Any, env: Mapping[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs a daemon as systemd would: until it says that it is ready, and later to a clean exit."""
    with short_directory() as directory, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as inbox:
        inbox.bind(str(directory / "notify"))
        inbox.settimeout(PATIENCE_S)
        with running(*words, env={**env, "NOTIFY_SOCKET": inbox.getsockname()}, cwd="/") as daemon:
            assert inbox.recv(100) == b"READY=1"
            yield daemon
            daemon.terminate()
            assert daemon.wait(PATIENCE_S) == 0


def assert_runs_main_job(command: Path, env: Mapping[str, str]) -> None:
    with short_directory() as directory:
        np.save(directory / "x.npy", POINTS)
        run(command, "eval", MAIN_JOB, "x=x.npy", "-o", "y.npy", env=env, cwd=directory)
        assert np.load(directory / "y.npy").tolist() == LENGTHS


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in held]


def replaced(text: str, changes: Mapping[str, object]) -> str:
    for old, new in changes.items():
        assert old in text, f"there is no {old} to replace"
        text = text.replace(old, str(new))
    return text


def page(port: int, path: str) -> str:
    """Waits until the page is served without an error."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    bodies = []

    def fetch() -> bool:
        try:
            with opener.open(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE_S) as response:
                bodies.append(response.read().decode())
        except (urllib.error.URLError, ConnectionError):
            return False
        return True

    wait_until(fetch, f"port {port} serves {path}")
    return str(bodies[0])
