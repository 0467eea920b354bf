"""The serving benchmark, briefly and on the CPU."""

import json
import subprocess
import sys

from tests.support.daemon import ROOT


def test_a_small_run_measures_everything(tmp_path):
    options = ["--backend=cpu", "--peers=none", "--seconds=0.05", "--scale=0.002"]
    command = [sys.executable, "-m", "tests.bench.serving", *options, f"--output={tmp_path}"]
    subprocess.run(command, cwd=ROOT, check=True)
    report = json.loads((tmp_path / "serving.json").read_text())
    assert all(load["errors"] == 0 for _, load in report["loads"])
    assert [transfer["way"] for transfer in report["transfers"]] == ["shared", "unix", "tcp"]
    assert all(transfer["up"] > 0 and transfer["down"] > 0 for transfer in report["transfers"])
    assert "| The mix | 12 | 32 |" in (tmp_path / "serving.md").read_text()
