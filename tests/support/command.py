"""Runs the `fusewire` command."""

import json
import subprocess
from typing import Any

from tests.support.daemon import BUILD, PATIENCE_S

COMMAND = BUILD / "fusewire"


def run(*words: Any, status: int = 0, **options: Any) -> "subprocess.CompletedProcess[bytes]":
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    done = subprocess.run([COMMAND, *words], timeout=PATIENCE_S, **options)
    assert done.returncode == status, done.stderr
    return done


def output(*words: Any) -> str:
    return run(*words).stdout.decode()


def document(*words: Any) -> Any:
    return json.loads(output(*words, "--json"))


def complaint(*words: Any, status: int = 1, **options: Any) -> str:
    done = run(*words, status=status, **options)
    assert not done.stdout
    return done.stderr.decode()
