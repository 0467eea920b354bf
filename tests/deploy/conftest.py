import pytest

from tests.deploy.tools import make


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where `make install` has put everything."""
    path = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={path}")
    return path
