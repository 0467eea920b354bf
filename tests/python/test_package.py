"""The package as a whole."""

import os
import subprocess
import sys

import fusewire
from tests.support.daemon import ROOT


def test_it_needs_no_extra(daemon):
    source = """
import sys
sys.modules.update(ml_dtypes=None, dask=None, distributed=None)
import fusewire, fusewire.aio
assert fusewire.connect().eval("6 * 7") == 42
"""
    settings = {"PYTHONPATH": str(ROOT / "client/python"), "FUSEWIRE_ADDRESS": daemon.address}
    subprocess.run([sys.executable, "-c", source], env=os.environ | settings, check=True)


def test_it_has_the_daemons_version(gpu):
    assert fusewire.__version__ == gpu.hello()["version"]
