"""That the benchmark runs, with no package installed and no path set."""

import os
import subprocess
import sys

from tests.support.daemon import PATIENCE_S, ROOT


def test_it_reports_each_job_beside_the_c_client(backend, tmp_path):
    command = [sys.executable, "-m", "tests.python.speed", f"--backend={backend}"]
    command += ["--seconds=0.02", "--mebibytes=2", f"--output={tmp_path}"]
    environment = {**os.environ, "PYTHONPATH": ""}
    subprocess.run(command, cwd=ROOT, env=environment, check=True, timeout=PATIENCE_S)
    rows = [line.split(" | ") for line in (tmp_path / "python.md").read_text().splitlines()[5:]]
    assert {row[0] for row in rows} == {row[0] for row in rows if row[1] == "C"}
    assert len(rows) == 11
