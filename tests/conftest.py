"""Options and fixtures of the suites that drive a daemon. Each xdist worker has its own."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.support.daemon import BACKENDS, ROOT, Daemon
from tests.support.rpc import Client

# The shim takes long to compile, so it runs only the tests that ask for it.
DEFAULT_BACKENDS = ("cpu", "cuda")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--backend", choices=list(BACKENDS), default="cpu", help="what runs kernels")
    parser.addoption("--random-cases", type=int, help="how many random expressions to check")
    parser.addoption("--random-seed", type=int, default=0, help="the seed of the first of them")
    parser.addoption(
        "--reference",
        type=Path,
        default=ROOT.parent / "shared/reference",
        help="the folder of the sets that tests/reference reads",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "backends(*names): where a test runs; default: cpu, cuda")
    config.addinivalue_line("markers", "kernels: reaches every schedule; for compute-sanitizer")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    kept: list[pytest.Item] = []
    others: list[pytest.Item] = []
    for item in items:
        marker = item.get_closest_marker("backends")
        backends = marker.args if marker else DEFAULT_BACKENDS
        (kept if config.getoption("backend") in backends else others).append(item)
    config.hook.pytest_deselected(items=others)
    items[:] = kept


@pytest.fixture(scope="session")
def backend(pytestconfig: pytest.Config) -> str:
    return str(pytestconfig.getoption("backend"))


@pytest.fixture(scope="session")
def shared_daemon(backend: str) -> Iterator[Daemon]:
    with Daemon(backend) as started:
        yield started


@pytest.fixture
def daemon(shared_daemon: Daemon) -> Iterator[Daemon]:
    """A daemon that other tests use too. A test that crashes it fails alone, with the log."""
    already_logged = len(shared_daemon.log())
    yield shared_daemon
    print(shared_daemon.log()[already_logged:], end="")
    try:
        with shared_daemon.connect() as probe:
            probe.call("hello")
    except OSError:
        try:
            shared_daemon.stop()
        finally:
            shared_daemon.start()
        raise


@pytest.fixture
def client(daemon: Daemon) -> Iterator[Client]:
    with daemon.connect() as connected:
        yield connected


@pytest.fixture
def fresh_daemon(backend: str) -> Iterator[Daemon]:
    """A daemon for one test, with empty caches and counters at zero."""
    with Daemon(backend) as started:
        yield started


@pytest.fixture
def surroundings(daemon: Daemon, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """For the command: a daemon to find, and an empty directory to work in."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FUSEWIRE_ADDRESS", daemon.address)
