"""Certificates for a daemon under test."""

import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Certificate:
    """It signs itself, so `path` is also what a client trusts."""

    path: Path
    key_path: Path

    def client_context(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.path)


def certificate(
    directory: Path, names: str = "DNS:localhost,IP:127.0.0.1", stem: str = "daemon"
) -> Certificate:
    """Makes a new one, over any earlier one with that stem."""
    made = Certificate(directory / f"{stem}.pem", directory / f"{stem}.key")
    command = [
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-nodes", "-days", "1", "-subj", f"/CN={stem}", "-addext", f"subjectAltName={names}"),
        *("-out", str(made.path), "-keyout", str(made.key_path)),
    ]
    subprocess.run(command, check=True, capture_output=True)
    return made
