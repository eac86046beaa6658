"""Storing a message in a maildir, so that it survives a power cut once this returns."""

import os
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from pathlib import PurePath
from typing import NamedTuple

from spamfilter.system.data_folder import sync_folder

JUNK = ".Junk"


def create(maildir: str) -> None:
    create_folder(maildir)
    create_folder(f"{maildir}/{JUNK}")


def create_folder(folder: str) -> None:
    above = [] if os.path.isdir(folder) else [*map(str, reversed(PurePath(folder).parents))]
    for path in (*above, folder, f"{folder}/tmp", f"{folder}/new", f"{folder}/cur"):
        if not os.path.isdir(path):
            os.makedirs(path, 0o700, exist_ok=True)
            give_to_owner(path, os.path.dirname(path))
            sync_folder(os.path.dirname(path))


def unique_name() -> str:
    host = socket.gethostname().replace("/", r"\057").replace(":", r"\072")
    return f"{int(time.time())}.P{os.getpid()}R{os.urandom(8).hex()}.{host}"


class NewFile(NamedTuple):
    maildir: str
    is_spam: bool
    pieces: Iterable[bytes]


def deliver(files: Iterable[NewFile]) -> None:
    """Store all or none. None is shown before all are written, since a reader may then move it.

    `mailbox.Maildir` would copy each message whole, and not sync the folder.
    """
    places: list[tuple[str, str]] = []
    try:
        for maildir, is_spam, pieces in files:
            create(maildir)
            places.append((f"{maildir}/{JUNK}" if is_spam else maildir, unique_name()))
            _write(*places[-1], pieces)
        for folder, name in places:
            os.rename(f"{folder}/tmp/{name}", f"{folder}/new/{name}")
        for folder, _ in places:
            sync_folder(f"{folder}/new")
    except BaseException:
        for (folder, name), stage in product(places, ("tmp", "new")):
            with suppress(OSError):
                os.unlink(f"{folder}/{stage}/{name}")
        raise


def _write(folder: str, name: str, pieces: Iterable[bytes]) -> None:
    mode = os.stat(f"{folder}/new").st_mode & 0o660
    descriptor = os.open(f"{folder}/tmp/{name}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    with open(descriptor, "wb") as file:
        give_to_owner(descriptor, folder)
        file.writelines(pieces)
        file.flush()
        os.fsync(descriptor)


def give_to_owner(file: str | int, folder: str) -> None:
    if os.geteuid() == 0:
        owner = os.stat(folder)
        os.chown(file, owner.st_uid, owner.st_gid)
