"""The installed units. No systemd runs them here: it only judges them."""

import configparser
import os
import shlex

import pytest

from tests.deploy.tools import (
    DEPLOY,
    assert_runs_main_job,
    replaced,
    run,
    short_directory,
    supervised,
)
from tests.support.daemon import add_account

TEMPLATE = "lib/systemd/system/fusewired@.service"
USER_UNIT = "lib/systemd/user/fusewired.service"


def service(path):
    unit = configparser.RawConfigParser(strict=False)
    unit.read_string(path.read_text().replace("\\\n", " "))
    return unit["Service"]


@pytest.mark.parametrize(("scope", "unit"), [("--system", TEMPLATE), ("--user", USER_UNIT)])
def test_systemd_finds_no_fault(prefix, tmp_path, scope, unit):
    env = {**os.environ, "MANPATH": f"{prefix}/share/man", "XDG_RUNTIME_DIR": str(tmp_path)}
    assert (
        run("systemd-analyze", scope, "verify", "--recursive-errors=no", prefix / unit, env=env)
        == ""
    )


def test_the_template_is_hardened(prefix):
    # An exposure of 2.5 out of 10. A unit with no sandbox has over 9.
    run("systemd-analyze", "security", "--offline=yes", "--threshold=25", prefix / TEMPLATE)


def test_the_templates_user_and_group_get_made(prefix, tmp_path):
    plan = run("systemd-sysusers", "--dry-run", f"--root={tmp_path}", DEPLOY / "fusewire.sysusers")
    name = service(prefix / TEMPLATE)["User"]
    assert f"Creating user '{name}'" in plan
    assert f"Creating group '{name}'" in plan


def test_the_templates_commands_start_and_reload_a_daemon(prefix, capfd):
    unit = service(prefix / TEMPLATE)
    with short_directory() as top:
        runtime = top / unit["RuntimeDirectory"].replace("%i", "3")
        runtime.mkdir(parents=True)
        add_account(top / "accounts", "web")
        changes = {"%t": top, "%C": top / "cache", "%i": 3}
        changes["--socket-group fusewire"] = f"--socket-group {os.getgid()}"
        changes["$OPTIONS"] = f"--device cpu --accounts {top}/accounts"
        with supervised(*shlex.split(replaced(unit["ExecStart"], changes)), env={}) as daemon:
            run(*shlex.split(replaced(unit["ExecReload"], {"$MAINPID": daemon.pid})))
            env = {"FUSEWIRE_ADDRESS": f"unix:{runtime}/socket"}
            assert_runs_main_job(prefix / "bin/fusewire", env)
    assert "reloaded the accounts" in capfd.readouterr().err
