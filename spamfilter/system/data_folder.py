"""Making files in the data folder so that everyone who shares it can still use them.

A new file takes the owner, group and mode of the ledger, or of the folder while there is no ledger,
whoever makes it and whatever their umask. Only root can give a file away; others keep the group.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

LEDGER_NAME = "ledger.sqlite"


class DataFolder:
    def __init__(self, root: str) -> None:
        self.root = root
        self.is_durable = True  # false for a store that is about to be thrown away

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def names(self, inner: str = "") -> list[str]:
        """Of the files in the data folder, or in a folder inside it; none if it cannot be read."""
        with suppress(OSError):
            return os.listdir(self.path(inner))
        return []

    def make(self, name: str = "") -> None:
        """Create the data folder, or a folder inside it."""
        os.makedirs(self.root, 0o700, exist_ok=True)
        if name:
            with suppress(FileExistsError):
                os.mkdir(self.path(name), 0o700)
                self.adopt(self.path(name), os.stat(self.root).st_mode & 0o2770)

    def adopt(self, file: str | int, mode: int | None = None) -> None:
        try:
            like = os.stat(self.path(LEDGER_NAME))
            shared = like.st_mode & 0o666
        except FileNotFoundError:
            like = os.stat(self.root)
            shared = like.st_mode & 0o660
        if isinstance(file, str) and os.path.islink(file):
            return  # root must not be tricked into changing the owner of a file elsewhere
        with suppress(PermissionError):
            os.chown(file, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
        with suppress(PermissionError):
            os.chmod(file, shared if mode is None else mode)

    @contextmanager
    def draft(self, name: str, *, replace: bool) -> Iterator[str]:
        """Yield the path of an empty file that becomes `name`, whole and synced, or not at all."""
        self.make(os.path.dirname(name))
        path = self.path(f"{name}.{os.urandom(6).hex()}.draft")
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            try:
                self.adopt(descriptor)
                yield path
                if self.is_durable:
                    os.fsync(descriptor)
            finally:
                # Close it first: closing a file drops all of this process's SQLite locks on it.
                os.close(descriptor)
            if replace:
                os.replace(path, self.path(name))
            else:
                with suppress(FileExistsError):
                    os.link(path, self.path(name))
            if self.is_durable:
                sync_folder(os.path.dirname(path))
        finally:
            with suppress(FileNotFoundError):
                os.unlink(path)

    def create(self, name: str) -> str:
        """Return the file's path, creating it empty if it does not exist."""
        if not os.path.exists(self.path(name)):
            with self.draft(name, replace=False):
                pass
        return self.path(name)

    @contextmanager
    def lock(self, name: str, *, wait: bool) -> Iterator[bool]:
        """Yield whether the lock is held. The kernel frees it if the process dies."""
        descriptor = os.open(self.create(name), os.O_RDWR)  # NFS locks only what is writable
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
            except BlockingIOError:
                held = False
            yield held
        finally:
            os.close(descriptor)


def rewrite(path: str, text: str, mode: int = 0o644, like: str = "") -> None:
    """Write any file atomically, with the owner and mode that it or `like` has, or else `mode`."""
    folder, name = os.path.split(path)
    with DataFolder(folder).draft(name, replace=True) as draft, open(draft, "wb") as file:
        file.write(os.fsencode(text))
        try:
            status = os.stat(like or path)
            os.chmod(draft, status.st_mode & 0o777)
            with suppress(PermissionError):
                os.chown(draft, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
        except FileNotFoundError:
            os.chmod(draft, mode)


def nearest(path: str) -> str:
    """The path, or the closest folder above it that is there."""
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return path


def sync_folder(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def signature(path: str) -> tuple[int, int, int] | None:
    """A value that changes when the file is changed or replaced, or None if it is missing."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
