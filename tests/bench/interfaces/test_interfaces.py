"""That the benchmark runs, with no package installed and no path set."""

import os
import subprocess
import sys

from tests.bench.interfaces.growth import PROGRAMS
from tests.support.daemon import PATIENCE_S, ROOT


def test_a_small_run_measures_everything(tmp_path):
    options = ["--backend=cpu", "--seconds=0.01", "--scale=0.002", f"--output={tmp_path}"]
    command = [sys.executable, "-m", "tests.bench.interfaces", *options]
    environment = {**os.environ, "PYTHONPATH": ""}
    subprocess.run(command, cwd=ROOT, env=environment, check=True, timeout=PATIENCE_S)
    report = (tmp_path / "interfaces.md").read_text()
    rows = ["4 KiB | tls", "Up | shared memory", "Reduce 8 MB, tcp", "Save 0.8 MB", *PROGRAMS]
    assert [row for row in rows if f"| {row} |" not in report] == []
