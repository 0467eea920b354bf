"""Runs the examples of the README and docs/, as a newcomer with a daemon running would."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import fusewire
from tests.python.support import assert_same
from tests.support.command import document
from tests.support.daemon import BUILD, PATIENCE_S, ROOT, Daemon
from tests.support.data import sample
from tests.support.docs import examples
from tests.support.oracle import verify

PROMPT = re.compile(r"^\$ (.*\n)", re.MULTILINE)

# Around a fragment of C that builds a request. It prints the first value that `fill` set.
C_FRAME = """
#include <stdio.h>

#include "fusewire.h"

static const float *filled;

static void fill(float *values)
{
    values[0] = 1, values[1] = 4, filled = values;
}

int main(void)
{
    const fw_tensor gradient = {FW_FLOAT32, 1, {2}, (const float[]){100, -200}};
    fw_client *client;
    fw_response *response = NULL;
    fw_error error;
    if (fw_client_new(NULL, &client, &error) != FW_OK)
        return 1;
    FRAGMENT
    if (fw_call(client, request, &response, &error) != FW_OK)
        puts(error.message);
    else if (filled)
        printf("%g\\n", *filled);
    fw_response_free(response);
    fw_request_free(request);
    fw_client_free(client);
}
"""


@pytest.fixture
def newcomer(backend, monkeypatch):
    """A folder with only `build` in it, and a daemon on the default socket."""
    with tempfile.TemporaryDirectory(prefix="fusewire-") as name:
        home = Path(name)
        (home / "fusewire").mkdir(0o700)
        (home / "build").symlink_to(BUILD)
        monkeypatch.chdir(home)
        monkeypatch.setenv("XDG_RUNTIME_DIR", name)
        monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        monkeypatch.setenv("PATH", str(BUILD), prepend=os.pathsep)
        monkeypatch.setenv("PYTHONPATH", str(ROOT / "client/python"))
        with Daemon(backend, socket_path=home / "fusewire/socket"):
            yield


def run_shell(script):
    """Returns what it prints. Whatever it has left in the background is killed."""
    script = script.replace("fusewire load ", "fusewire load --duration=0.1 ")
    if b"__asan_" in (BUILD / "libfusewire.a").read_bytes():
        script = re.sub("(?m)^cc ", "cc -fsanitize=address,undefined ", script)
    with tempfile.TemporaryFile("w+") as printed:
        shell = subprocess.Popen(["bash", "-ec", script], stdout=printed, start_new_session=True)
        try:
            assert shell.wait(PATIENCE_S) == 0, script
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        printed.seek(0)
        return printed.read()


def run_commands(page):
    for example in examples(page, "sh", "console"):
        if commands := "".join(PROMPT.findall(example)):
            assert run_shell(commands) == PROMPT.sub("", example)
        else:
            run_shell(example)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/protocol.md"])
def test_the_python_runs(newcomer, page):
    Path("script.py").write_text("\n".join(examples(page, "python")))
    subprocess.run([sys.executable, "script.py"], check=True, timeout=PATIENCE_S)


@pytest.mark.parametrize("page", ["docs/command.md", "docs/operating.md"])
def test_the_commands_run(newcomer, page):
    run_commands(page)


def test_the_readmes_commands_save_the_lengths_of_centered_points(newcomer):
    run_commands("README.md")
    points = np.load("points.npy")
    np.testing.assert_allclose(points.mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(np.load("lengths.npy"), np.linalg.norm(points, axis=1), rtol=1e-6)


def test_the_loads_run(newcomer):
    run_commands("docs/load.md")
    assert "<svg" in Path("sweep.svg").read_text()

    Path("mix.jsonl").write_text(*examples("docs/load.md", "json"))
    np.save("query.npy", sample("float32", 8))
    document("put", "/weights", "float32[5,8]")
    report = document("load", "--mix=mix.jsonl", "--duration=0.1")
    assert (len(report["mix"]), report["errors"]) == (2, 0)


def test_the_c_compiles_and_runs(newcomer):
    program, update, in_place = examples("docs/c-client.md", "c")
    Path("program.c").write_text(program)
    run_commands("docs/c-client.md")

    def run_fragment(fragment):
        Path("program.c").write_text(C_FRAME.replace("FRAGMENT", fragment))
        return run_shell("".join(PROMPT.findall(*examples("docs/c-client.md", "console"))))

    with fusewire.connect() as gpu:
        weights = gpu.put(np.float32([5, 5]), "/weights")
        assert run_fragment(update) == ""
        assert_same(gpu.get(weights), np.float32([4, 7]))
    assert run_fragment(in_place) == "0.25\n"


def test_the_languages_expressions_mean_what_they_do_in_numpy(client):
    keys, x = sample("int32", 50) % 1000, sample("float32", 50, 3)
    inputs = {"x": x, "rows": x, "keys": keys, "ids": keys, "w": sample("float32", 50)}
    for expr in examples("docs/language.md", "python"):
        verify(client.eval(expr, inputs), expr, inputs)

    graph, inputs = json.loads(*examples("docs/language.md", "json")), {"x": x}
    outputs = client.call("eval", graph=graph, inputs=inputs)["outputs"]
    verify(outputs, "sum((x * 2)[..., 1:], axis=0, dtype=float64)", inputs)


def test_the_architectures_example_is_a_row_of_the_real_table():
    table = (ROOT / "engine/language/functions/activations.c").read_text()
    (row,) = examples("docs/architecture.md", "c")
    assert "".join(row.split()) in "".join(table.split())
