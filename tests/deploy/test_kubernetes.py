"""The manifest, and the command line that it and the container file give the daemon."""

import json
import re
import sys
from pathlib import Path

import yaml

from tests.deploy.tools import (
    DEPLOY,
    assert_runs_main_job,
    free_ports,
    page,
    replaced,
    run,
    short_directory,
    supervised,
)
from tests.support.command import COMMAND
from tests.support.daemon import BUILD, add_account
from tests.support.tls import certificate

MANIFEST = DEPLOY / "kubernetes.yaml"


def test_the_manifest_fits_the_schemas():
    report = run(Path(sys.executable).with_name("kubernetes-validate"), "--strict", MANIFEST)
    assert re.findall(r"passed for resource (\w+)", report) == ["deployment", "service"]


def test_the_pods_command_line_serves_its_probes_and_its_service():
    deployment, service = yaml.safe_load_all(MANIFEST.read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    assert container["image"] == run(COMMAND, "--version").strip().replace(" ", ":")
    entrypoint = json.loads((DEPLOY / "Containerfile").read_text().partition("ENTRYPOINT")[2])
    ports = dict(zip(("rpc", "metrics"), free_ports(2), strict=True))
    with short_directory() as root:
        for mount in container["volumeMounts"]:
            Path(f"{root}{mount['mountPath']}").mkdir(parents=True)
        token = add_account(root / "etc/fusewire/accounts/accounts", "web")
        trusted = certificate(root / "etc/fusewire/tls", stem="tls").path
        trusted = trusted.rename(trusted.with_suffix(".crt"))

        changes = {"=/": f"={root}/", "unix:": f"unix:{root}", "cuda:0": "cpu"}
        for port in container["ports"]:
            changes[f"0.0.0.0:{port['containerPort']}"] = f"127.0.0.1:{ports[port['name']]}"
        command = replaced(" ".join(entrypoint + container["args"]), changes).split()
        with supervised(*command, env={"PATH": str(BUILD)}):
            for kind in ("startup", "readiness", "liveness"):
                probe = container[f"{kind}Probe"]["httpGet"]
                assert page(ports[probe["port"]], probe["path"]) == "ok\n"
            port = ports[service["spec"]["ports"][0]["targetPort"]]
            env = {"FUSEWIRE_TOKEN": token, "FUSEWIRE_CA_FILE": str(trusted)}
            assert_runs_main_job(COMMAND, {**env, "FUSEWIRE_ADDRESS": f"tls://127.0.0.1:{port}"})
