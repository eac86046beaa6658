"""How `status` and `doctor` learn of running daemons: by locked files in the data folder."""

import fcntl
import json
import os
import re
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from spamfilter.config.settings import THRESHOLDS, Settings
from spamfilter.errors import ConfigError
from spamfilter.system import logs
from spamfilter.system.data_folder import DataFolder

_FIRST = "daemon.json"  # locked by the daemon that answers `check`
_TOKEN = "web-token"
_PASSING_TOKEN = os.urandom(24).hex()  # made before the daemon forks, so its processes share it


def claim(folder: DataFolder, held: ExitStack) -> bool:
    """False if another daemon has the store. One that was just killed gets a moment to go."""
    for _ in range(10):
        if held.enter_context(folder.lock(_FIRST, wait=False)):
            return True
        time.sleep(0.05)
    return False


def announce(
    folder: DataFolder, listeners: dict[str, str], settings: Settings, held: ExitStack
) -> None:
    for path, is_running in _announcements(folder):
        if not is_running and os.path.getsize(path):
            with suppress(OSError):
                os.unlink(path)
    name = f"daemon-{os.urandom(4).hex()}.json"
    held.enter_context(folder.lock(name, wait=True))
    held.callback(_remove, folder.path(name))
    with open(folder.path(name), "w") as file:
        naming = {"ignore_domain": settings.has_bare_users, "postfix": settings.postfix}
        facts = {"pid": os.getpid(), "listeners": listeners, "naming": naming}
        json.dump(facts | {"thresholds": thresholds_from(settings)}, file)


def thresholds_from(settings: Settings) -> dict[str, str]:
    """The file that each of the site's thresholds follows, or "" if a flag or variable gives it."""
    path = os.path.realpath(settings.followed[0])
    return {name: "" if name in settings.overridden else path for name in THRESHOLDS}


def daemons_thresholds_from(folder: DataFolder) -> list[dict[str, str]]:
    return [daemon.get("thresholds", {}) for daemon in _running(folder)]


def naming_users_alike(settings: Settings) -> Settings:
    """The settings, with what a running daemon was told by flags about who is who."""
    for daemon in _running(DataFolder(settings.data_dir)):
        naming = daemon.get("naming", {}).items()
        settings = replace(settings, **{x: getattr(settings, x) or value for x, value in naming})
    return settings


def find(folder: DataFolder) -> dict[str, Any] | None:
    """The process id of the daemon with most listeners, and the listeners of them all."""
    found = sorted(_running(folder), key=lambda daemon: len(daemon["listeners"]))
    listeners = {kind: at for daemon in found for kind, at in daemon["listeners"].items()}
    return {"pid": found[-1]["pid"], "listeners": listeners} if found else None


def token(folder: DataFolder) -> str:
    """The review page's password, made on first use. Whoever can read the store can read it."""
    try:
        if not os.path.exists(folder.path(_TOKEN)):
            with folder.draft(_TOKEN, replace=False) as path, open(path, "w") as file:
                os.chmod(path, os.stat(path).st_mode & 0o660)
                file.write(os.urandom(24).hex() + "\n")
        with open(folder.path(_TOKEN), encoding="utf-8-sig") as file:
            found = file.read().strip()
    except OSError as error:
        remedy = f"nobody can sign in until {folder.path(_TOKEN)} holds one; mail still flows"
        logs.warning(f"cannot keep a token for the page: {error.strerror}; {remedy}")
        return _PASSING_TOKEN
    if not found:
        raise ConfigError(f"{folder.path(_TOKEN)} is empty; delete it to get a new token")
    return found


def page_address(daemon: dict[str, Any] | None) -> str | None:
    address = daemon["listeners"].get("web") if daemon else None
    if not address or address.startswith("unix:"):
        return None
    return "http://" + re.sub(r"^(0\.0\.0\.0|\[::\]):", "127.0.0.1:", address)


def public_address(folder: DataFolder, settings: Settings) -> str | None:
    """The review page's address, for a link that is given to a user."""
    if settings.web_hosts:
        return f"https://{settings.web_hosts[0]}"
    return page_address(find(folder)) or page_address({"listeners": {"web": settings.web}})


def page_link(folder: DataFolder, daemon: dict[str, Any] | None) -> str | None:
    address = page_address(daemon)
    is_known = address and os.access(folder.path(_TOKEN), os.R_OK)
    return f"{address}/?token={token(folder)}" if is_known else None


def _running(folder: DataFolder) -> list[dict[str, Any]]:
    found = []
    for path, is_running in _announcements(folder):
        with suppress(OSError, ValueError), open(path) as file:
            found += [json.load(file)] if is_running else []
    return found


def _announcements(folder: DataFolder) -> list[tuple[str, bool]]:
    found = []
    names = (x for x in folder.names() if x.startswith("daemon-") and x.endswith(".json"))
    for path in map(folder.path, names):
        with suppress(OSError), open(path) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                found.append((path, False))
            except BlockingIOError:
                found.append((path, True))
    return found


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
