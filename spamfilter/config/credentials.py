"""Passwords and certificates, read from the files that the settings name."""

import os
import signal
import ssl
from collections.abc import Mapping
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from typing import Any

from spamfilter.errors import ConfigError, TemporaryError

_PATIENCE = 30  # seconds that a password command may take


def read_secret(path: str) -> str:
    """The first line of the file."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.readline().rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise ConfigError(f"cannot read the password in {path}: {cause}; check the file") from None


def client_tls(authorities: str) -> ssl.SSLContext:
    """A context that verifies the server's certificate and name."""
    try:
        return ssl.create_default_context(cafile=authorities or None)
    except OSError as error:
        problem = f"cannot load certificates from {authorities}: {error.strerror}"
        raise ConfigError(f"{problem}; give a PEM file") from None


def server_tls(certificate: str, key: str) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key or None)
    except OSError as error:
        problem = f"cannot load the certificate {certificate} and its key: {error.strerror}"
        raise ConfigError(f"{problem}; check tls_cert and tls_key") from None
    return context


def output_of(command: str, environment: Mapping[str, str] | None = None) -> str:
    """Run the user's own command, unaltered, and return the first line that it prints.

    With an `environment`, it runs as under systemd: in the home folder, and with no terminal.
    """
    is_attended = os.isatty(0) and not environment  # then it may ask for a passphrase
    seconds = _PATIENCE * (4 if is_attended else 1)
    how: dict[str, Any] = {"start_new_session": not is_attended}
    if environment:
        home = next(filter(os.path.isdir, [environment.get("HOME", ""), "/"]))
        how |= {"env": environment, "cwd": home, "stdin": DEVNULL, "stderr": DEVNULL}
    with Popen(command, shell=True, stdout=PIPE, **how) as process:
        try:
            output = os.fsdecode(process.communicate(timeout=seconds)[0])
        except TimeoutExpired:
            process.kill() if is_attended else os.killpg(process.pid, signal.SIGKILL)
            problem = f"the password or token command did not end in {seconds} seconds"
            raise TemporaryError(f"{problem}; see that it asks no question") from None
    if process.returncode or not output.strip():
        problem = f"the password or token command gave nothing (exit {process.returncode})"
        raise ConfigError(f"{problem}; try it in a shell, and then run `spamfilter doctor`")
    return output.splitlines()[0]
