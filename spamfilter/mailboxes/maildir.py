"""A maildir as a folder to watch and sort. A plain folder of message files works too.

A folder's ctime says when to list it again. That needs no inotify watches, cannot overflow, and
works on NFS.
"""

import errno
import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from string import ascii_lowercase

from spamfilter.config.owners import Owner
from spamfilter.mailboxes import delivering, finding, keywords, reading
from spamfilter.mailboxes.folders import (
    INBOX,
    Fetched,
    Flags,
    Folder,
    FolderChanges,
    is_near,
    keyword_of,
)
from spamfilter.system import logs
from spamfilter.system.data_folder import sync_folder

_CLOCK_STEP = 1.0  # a second change within this time may leave a folder's ctime as it was
_SYNCED = b",U="  # mbsync and offlineimap keep a UID in the name
_FILED = ".filed"  # in the name of a file that we moved
_LISTED = "listed"
_NOT_MAIL = (*map(os.fsencode, reading.NOT_MAIL),)


class Maildir:
    is_local = True
    is_seldom_seen = False  # if so, another process may have recorded files that we never saw

    def __init__(
        self, path: str, role: str, owner: Owner, *, is_delivered_to: bool = False
    ) -> None:
        """`is_delivered_to`: mail that a person moved here would have been seen in the inbox."""
        self.path = path  # as it was given
        self.name = os.fsencode(os.path.realpath(path))
        self.role = role
        self.owner = owner
        self._is_delivered_to = is_delivered_to
        self._times: list[int] | None = None
        self._listed: list[int] | None = None
        self._searched: list[int] | None = None  # the folder's ctimes at `fetch`'s last listing
        self._files: dict[bytes, bytes] = {}  # unique name to path within the folder
        self._accepted: dict[bytes, bytes] | None = None
        self._homes: dict[bytes, str] = {}  # the top folder of each other folder's mailbox

    def changes(self, state: str, known: Callable[[], set[bytes]]) -> FolderChanges | None:
        times, accepted = self.change_times(), self._accepted if state else None
        if times == self._times and (state or not times):
            return None
        # Read these before listing, or a file that another process just noted would seem gone.
        noted = known() if accepted is None or self.is_seldom_seen else accepted.keys()
        try:
            files = self.files()
            if not files.keys() >= (accepted or {}).keys() or self.change_times() != times:
                files |= self.files()  # one listing can miss a file that is being renamed
        except OSError as error:  # a missing folder is not an empty one; go on with the others
            if self._times is not None or times:  # one that never existed was reported at start
                _warn(self.name, error)
            self._times = times
            return None
        self._listed, self._files = _if_settled(times), files
        if files == accepted and not self.is_seldom_seen:
            self.accept()
            return None
        altered = {
            key: reading.flags_of(os.fsdecode(path))
            for key, path in sorted(files.items() - (accepted or {}).items(), reverse=True)
        }  # the newest first, since names start with a time
        words = keywords.defined(self.name, {*"".join(altered.values())} & {*ascii_lowercase})
        entries = {}
        for key, flags in altered.items():
            keyword = keyword_of([words[flag] for flag in flags if flag in words])
            is_delivered = self._is_delivered_to and files[key][:4] == b"new/"
            is_delivered |= _SYNCED in key or _FILED.encode() in key
            entries[key] = Flags("S" in flags, keyword, not state, is_delivered)
        return FolderChanges(entries, noted - files.keys(), _LISTED)

    def accept(self) -> None:
        self._times, self._accepted = self._listed, self._files

    def fetch(self, key: bytes, *, is_urgent: bool = False) -> Fetched | None:
        path = self._path_of(key)
        try:
            return _read(path)
        except FileNotFoundError:  # a mail reader has just renamed it, or another process saw it
            with suppress(OSError):
                if (times := self.change_times()) != self._searched:
                    self._searched, self._files = _if_settled(times), self._files | self.files()
                return _read(self._path_of(key))
        except OSError as error:
            _warn(path, error)
        return None

    def size_of(self, key: bytes) -> int | None:
        try:
            return os.lstat(self._path_of(key)).st_size
        except OSError:
            return None

    @cached_property
    def home(self) -> str:
        return finding.home_of(os.fsdecode(self.name), is_inbox=self.role == INBOX)

    def is_beside(self, name: bytes, role: str) -> bool:
        if name == self.name or name.startswith(b"imap:"):
            return name == self.name
        if name not in self._homes:
            self._homes[name] = finding.home_of(os.fsdecode(name), is_inbox=role == INBOX)
        return self.home == self._homes[name] or not (self.home and self._homes[name])

    def strays(self, sizes: set[int], since: float, watched: Collection[bytes]) -> Iterator[bytes]:
        for path in filter(_is_real, finding.other_folders(os.fsdecode(self.name))):
            other = Maildir(path, INBOX, self.owner)
            with suppress(OSError):
                if other.name not in watched and max([0, *other.change_times()]) / 1e9 >= since:
                    for file in other.files().values():
                        status = os.lstat(other.name + b"/" + file)
                        if status.st_ctime >= since and is_near(status.st_size, sizes):
                            yield _read(other.name + b"/" + file).raw

    def move(self, key: bytes, target: Folder, *, is_copied: bool) -> bool:
        """Move the file under a new name. mbsync would misread the UID in the old name."""
        place, _, name = os.fsdecode(self._files.get(key, b"")).rpartition("/")
        there = os.fsdecode(target.name)
        try:
            delivering.create_folder(there)
            flags = keywords.carried(reading.flags_of(name), self.name, target.name)
            name = delivering.unique_name() + _FILED + (f":2,{flags}" if ":2," in name else "")
            os.rename(self._path_of(key), f"{there}/{place or 'new'}/{name}")
        except OSError as error:
            logs.warning("cannot move", path=os.fsdecode(self._path_of(key)), reason=error.strerror)
            return False
        with suppress(OSError):  # even if this fails, the file is in one folder or the other
            sync_folder(f"{there}/{place or 'new'}")
        return True

    def is_synced(self) -> bool | None:
        """Whether file names, other than ours, show a sync program. None if there are none."""
        found = None
        for place in (b"/cur", b"/new"):
            with suppress(OSError), os.scandir(self.name + place) as entries:
                for name in (entry.name for entry in islice(entries, 1_000)):
                    is_ours = _FILED.encode() in name and _SYNCED not in name
                    found = found if is_ours else found or _SYNCED in name
        return found

    def files(self) -> dict[bytes, bytes]:
        inside = () if finding.is_maildir(self.path) else os.listdir(self.name)
        places = [p for p in (b"new/", b"cur/") if os.path.isdir(self.name + b"/" + p)]
        files = {}
        for place in places or ([b""] if inside else []):
            with os.scandir(self.name + b"/" + place) as entries:
                for entry in entries:
                    key, _, flags = entry.name.partition(b":2,")
                    is_mail = not key.startswith(_NOT_MAIL) and b"T" not in flags
                    if is_mail and entry.is_file(follow_symlinks=False):
                        files[key] = place + entry.name
        return files

    def _path_of(self, key: bytes) -> bytes:
        return self.name + b"/" + self._files.get(key, b"cur/" + key)

    def change_times(self) -> list[int]:
        times: list[int] = []
        for place in (b"/cur", b"/new", b""):
            if len(times) < 2:
                with suppress(OSError):
                    times.append(os.stat(self.name + place).st_ctime_ns)
        return times


def _if_settled(times: list[int]) -> list[int] | None:
    """The times, or None if they are so recent that a further change might not alter them."""
    return None if 0 <= time.time() - max(times, default=0) / 1e9 <= _CLOCK_STEP else times


def _is_real(path: str | bytes) -> bool:
    return os.path.realpath(path) == path


def _read(path: bytes) -> Fetched:
    # Follow no symbolic link: a user could point one at another user's mail.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if not (_is_real(os.path.dirname(path)) and os.path.samestat(status, os.lstat(path))):
            raise OSError(errno.ELOOP, "a symbolic link leads there")
        raw = file.read(min(status.st_size, reading.MAX_UNPACKED))
    name = os.path.basename(path)
    stored = status.st_ctime if b",FMD5=" in name else status.st_mtime  # mtime may come from Date
    return Fetched(reading.unpack(raw), status.st_size, stored, status.st_ctime, _SYNCED in name)


def _warn(path: bytes, error: OSError) -> None:
    logs.warning("cannot read", path=os.fsdecode(path), reason=error.strerror)
