"""The package as a whole, and the examples of docs/python.md."""

import os
import re
import subprocess
import sys

import fusewire
from tests.support.daemon import ROOT


def run_python(source, directory, **variables):
    script = directory / "script.py"
    script.write_text(source)
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "client/python"), **variables}
    subprocess.run([sys.executable, script], env=environment, cwd=directory, check=True)


def test_the_examples_run(daemon, tmp_path):
    page = (ROOT / "docs/python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) >= 5
    run_python("\n".join(examples), tmp_path, FUSEWIRE_ADDRESS=daemon.address)


def test_it_needs_no_extra(daemon, tmp_path):
    source = """
import sys
sys.modules.update(ml_dtypes=None, dask=None, distributed=None)
import fusewire, fusewire.aio
assert fusewire.connect().eval("6 * 7") == 42
"""
    run_python(source, tmp_path, FUSEWIRE_ADDRESS=daemon.address)


def test_it_has_the_daemons_version(gpu):
    assert fusewire.__version__ == gpu.hello()["version"]
