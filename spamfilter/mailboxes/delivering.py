"""Storing a message in a maildir, so that it survives a power cut once this returns."""

import os
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePath

from spamfilter.disk.data_folder import sync_folder

JUNK = ".Junk"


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
