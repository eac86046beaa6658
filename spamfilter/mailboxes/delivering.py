"""Storing a message in a maildir, so that it survives a power cut once this returns."""

import os
import re
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePath

from spamfilter.disk.data_folder import sync_folder

JUNK = ".Junk"


def is_pattern(maildir: str) -> bool:
    return "{user}" in maildir


def maildir_of(pattern: str, user: str, address: str) -> str | None:
    """The user's maildir, or None if the name is unsafe in a path. `address` has the domain."""
    if not is_pattern(pattern):
        return pattern
    local, domain = user.rpartition("@")[0] or user, (user if "@" in user else address)
    domain = domain.rpartition("@")[2]
    names = {"{user}": local if "{domain}" in pattern else user, "{domain}": domain.lower()}

    def is_safe(name: str) -> bool:
        return 0 < len(name.encode()) < 256 and not name.startswith(".") and "/" not in name

    if not all(is_safe(name) for mark, name in names.items() if mark in pattern):
        return None
    return re.sub(r"\{user\}|\{domain\}", lambda mark: names[mark[0]], pattern)


def create(maildir: str) -> None:
    create_folder(maildir)
    create_folder(f"{maildir}/{JUNK}")


def create_folder(folder: str) -> None:
    above = [str(path) for path in PurePath(folder).parents][::-1] * (not os.path.isdir(folder))
    for path in (*above, folder, f"{folder}/tmp", f"{folder}/new", f"{folder}/cur"):
        if not os.path.isdir(path):
            os.makedirs(path, 0o700, exist_ok=True)
            give_to_owner(path, os.path.dirname(path))
            sync_folder(os.path.dirname(path))


def unique_name() -> str:
    host = socket.gethostname().replace("/", r"\057").replace(":", r"\072")
    return f"{int(time.time())}.P{os.getpid()}R{os.urandom(8).hex()}.{host}"


def deliver(maildir: str, pieces: Iterable[bytes], *, is_spam: bool) -> None:
    """Write the message. `mailbox.Maildir` would copy it whole, and not sync the folder."""
    create(maildir)
    folder = f"{maildir}/{JUNK}" if is_spam else maildir
    name = unique_name()
    draft = f"{folder}/tmp/{name}"
    mode = os.stat(f"{folder}/new").st_mode & 0o660
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            give_to_owner(file.fileno(), folder)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        os.rename(draft, f"{folder}/new/{name}")
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
    sync_folder(f"{folder}/new")


def give_to_owner(file: str | int, folder: str) -> None:
    if os.geteuid() == 0:
        owner = os.stat(folder)
        os.chown(file, owner.st_uid, owner.st_gid)
