"""The Python client, installed by pip into an empty environment. This needs a package index."""

import sys

import pytest

from tests.deploy.tools import LENGTHS, POINTS, run, short_directory, supervised
from tests.support.daemon import ROOT

PIP = (sys.executable, "-m", "pip", "--quiet")
PROGRAM = f"""
import importlib.metadata, importlib.resources
import fusewire, numpy as np

assert importlib.resources.files(fusewire).joinpath("py.typed").is_file()
with fusewire.connect() as gpu:
    assert importlib.metadata.version("fusewire") == gpu.hello()["version"]
    lengths = gpu.fuse(lambda x: np.sqrt((x * x).sum(axis=1)))
    print(lengths(np.float32({POINTS.tolist()})).astype(int).tolist())
"""


def wheel(directory):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", directory, ROOT / "client/python")
    (built,) = directory.glob("fusewire-*-py3-none-any.whl")
    return built


def git_url(_):
    return f"git+{ROOT.as_uri()}#subdirectory=client/python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_runs_the_main_job(prefix, tmp_path, source):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(*PIP, "--python", python, "install", "--no-compile", source(tmp_path))
    with short_directory() as home:
        env = {"HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
        with supervised(prefix / "bin/fusewired", "--device=cpu", env=env):
            assert run(python, "-I", "-c", PROGRAM, env=env, cwd=home) == f"{LENGTHS}\n"
