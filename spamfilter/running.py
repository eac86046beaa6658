"""How `status` and `doctor` learn of the daemon: by files in the data folder."""

import fcntl
import json
import os
import time
from contextlib import ExitStack
from typing import Any

from spamfilter.data_folder import DataFolder
from spamfilter.errors import ConfigError

_FILE = "daemon.json"
_TOKEN = "web-token"


def claim(folder: DataFolder, held: ExitStack) -> bool:
    """False if another daemon has the store. One that was just killed gets a moment to go."""
    for _ in range(10):
        if held.enter_context(folder.lock(_FILE, wait=False)):
            return True
        time.sleep(0.05)
    return False


def announce(folder: DataFolder, facts: str) -> None:
    with open(folder.path(_FILE), "w") as file:
        file.write(facts)


def find(folder: DataFolder) -> dict[str, Any] | None:
    """The running daemon's process id and listeners."""
    try:
        with open(folder.path(_FILE)) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return dict(json.load(file))
    except (OSError, ValueError):
        pass
    return None


def token(folder: DataFolder) -> str:
    """The review page's password, made on first use. Whoever can read the store can read it."""
    if not os.path.exists(folder.path(_TOKEN)):
        with folder.draft(_TOKEN, replace=False) as path, open(path, "w") as file:
            os.chmod(path, os.stat(path).st_mode & 0o660)
            file.write(os.urandom(24).hex() + "\n")
    with open(folder.path(_TOKEN)) as file:
        if found := file.read().strip():
            return found
    raise ConfigError(f"{folder.path(_TOKEN)} is empty; delete it to get a new token")


def page_link(folder: DataFolder, daemon: dict[str, Any] | None) -> str | None:
    address = daemon["listeners"].get("web") if daemon else None
    if not address or address.startswith("unix:") or not os.access(folder.path(_TOKEN), os.R_OK):
        return None
    return f"http://{address.replace('0.0.0.0', '127.0.0.1')}/?token={token(folder)}"
