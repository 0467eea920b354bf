from collections.abc import Iterator

import pytest

import fusewire
from tests.support.daemon import Daemon


@pytest.fixture(autouse=True)
def no_settings(monkeypatch: pytest.MonkeyPatch, tmp_path) -> None:
    """So that no test can find the user's own daemon."""
    for name in ("FUSEWIRE_ADDRESS", "FUSEWIRE_TOKEN", "FUSEWIRE_CA_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))


@pytest.fixture
def gpu(daemon: Daemon) -> Iterator[fusewire.Client]:
    with fusewire.connect(daemon.address) as connected:
        yield connected


@pytest.fixture(scope="session")
def networked(backend: str) -> Iterator[Daemon]:
    with Daemon(backend, with_tls=True) as started:
        yield started


@pytest.fixture(params=["unix", "tcp", "tls"])
def way(request, networked: Daemon) -> dict:
    """The arguments of `connect` for each way to a daemon."""
    addresses = {
        "unix": networked.address,
        "tcp": networked.tcp_address,
        "tls": networked.tls_address,
    }
    return {
        "address": addresses[request.param],
        "token": networked.token,
        "ca_file": networked.certificate.path,
    }
