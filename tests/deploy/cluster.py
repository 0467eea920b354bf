"""Two daemons, HAProxy and Prometheus, from the files in deploy/ but on free loopback ports."""

import json
import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

from tests.deploy.tools import DEPLOY, free_ports, page, replaced, running
from tests.support.daemon import Daemon, add_account
from tests.support.rpc import Client
from tests.support.tls import certificate

HAPROXY = shutil.which("haproxy", path=f"{os.environ['PATH']}:/usr/sbin") or "haproxy"


class Cluster:
    """All of it stops when `stack` closes."""

    def __init__(self, directory: Path, stack: ExitStack) -> None:
        self._directory = directory
        self.port, self._proxy_metrics, self._prometheus, *ports = free_ports(7)
        self._rpc_ports, self.metrics_ports = ports[:2], ports[2:]
        self.token = add_account(directory / "accounts", "web")
        self.certificate = certificate(directory)
        self.daemons = [stack.enter_context(self._daemon(index)) for index in range(2)]
        for port in self.metrics_ports:
            page(port, "/readyz")
        stack.enter_context(running(HAPROXY, "-db", "-f", self._proxy_file()))
        page(self._proxy_metrics, "/metrics")
        stack.enter_context(
            running(
                "prometheus",
                f"--config.file={self._prometheus_file()}",
                f"--storage.tsdb.path={directory}/series",
                f"--web.listen-address=127.0.0.1:{self._prometheus}",
            )
        )

    def connect(self) -> Client:
        return Client(("127.0.0.1", self.port), tls=self.certificate.client_context())

    def query(self, expression: str, label: str = "instance") -> dict[str, float]:
        """Prometheus's values, by that label."""
        answer = json.loads(page(self._prometheus, f"/api/v1/query?query={quote(expression)}"))
        return {row["metric"][label]: float(row["value"][1]) for row in answer["data"]["result"]}

    def _daemon(self, index: int) -> Daemon:
        return Daemon(
            "cpu",
            f"--listen=tls://127.0.0.1:{self._rpc_ports[index]}",
            f"--metrics=127.0.0.1:{self.metrics_ports[index]}",
            f"--accounts={self._directory}/accounts",
            f"--tls-cert={self.certificate.path}",
            f"--tls-key={self.certificate.key_path}",
        )

    def _proxy_file(self) -> Path:
        changes = {"user haproxy": "", "group haproxy": "", "bind :": "bind 127.0.0.1:"}
        changes["/dev/log"] = "stdout"
        return self._adapted("haproxy.cfg", changes)

    def _prometheus_file(self) -> Path:
        changes = {"15s": "500ms", "- alerts.yml": f"- {DEPLOY}/alerts.yml"}
        return self._adapted("prometheus.yml", changes)

    def _adapted(self, name: str, changes: dict[str, str]) -> Path:
        ours = [self.port, *self._rpc_ports, self._proxy_metrics, *self.metrics_ports]
        ports = dict(zip(("7070", "7071", "7072", "8405", "9470", "9471"), ours, strict=True))
        # A port that the file gains is an error here, so nothing else's is ever called.
        text = re.sub(
            r"(:|port )(\d+)\b",
            lambda found: f"{found[1]}{ports[found[2]]}",
            (DEPLOY / name).read_text(),
        )
        path = self._directory / name
        path.write_text(replaced(text, changes))
        return path
