"""Maildirs as folders to watch.

A folder's ctime says when to list it again. That needs no inotify watches, cannot overflow, and
works on NFS.
"""

import glob
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress

from spamfilter import logs
from spamfilter.engine import Engine, check_label
from spamfilter.errors import ConfigError, UsageError
from spamfilter.mailboxes import reading
from spamfilter.mailboxes.rules import INBOX, role_of
from spamfilter.mailboxes.watcher import Entry, Fetched

_PLACEHOLDER = re.compile(r"\{(user|domain)\}")
_CLOCK_STEP = 1.0  # a second change within this time may leave a folder's ctime as it was
_SEARCH_EVERY = 1.0  # seconds between looks for new users, at the least


class Maildir:
    """A plain folder of message files works too."""

    def __init__(self, path: str, role: str, owner: str) -> None:
        self.name = os.fsencode(path)
        self.role = role
        self.owner = owner
        self._times: list[int] = []
        self._listed: tuple[list[int], dict[bytes, bytes]] = ([], {})
        self._files: dict[bytes, bytes] = {}  # unique name to path within the folder
        self._accepted: dict[bytes, bytes] = {}
        self._is_complete = True

    def changes(self) -> tuple[dict[bytes, Entry], set[bytes]] | None:
        times = self._change_times()
        if times == self._times:
            return None
        try:
            files = self._list()
            if self._accepted.keys() - files.keys() or self._change_times() != times:
                files |= self._list()  # one listing can miss a file that is being renamed
        except OSError as error:  # one user's folder must not hold up the others'
            self._times = times
            _warn(self.name, error)
            return None
        is_quiet = time.time() - max(times) / 1e9 > _CLOCK_STEP or max(times) / 1e9 > time.time()
        self._listed = (times if is_quiet else [], files)
        self._files, self._is_complete = files, True
        if files == self._accepted and files:
            self.accept()
            return None
        keywords = self._keywords()
        entries = {}
        for key, path in files.items():
            if self._accepted.get(key) != path:
                flags = reading.flags_of(os.fsdecode(path))
                role = role_of(self.role, [keywords[flag] for flag in flags if flag in keywords])
                entries[key] = Entry(role, "S" in flags)
        return entries, set(files)

    def accept(self) -> None:
        if self._is_complete:
            self._times, self._accepted = self._listed

    def fetch(self, key: bytes) -> Fetched | None:
        try:
            # A user's link must not lead a daemon that serves everyone to another's mail.
            path = self.name + b"/" + self._files[key]
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                status = os.fstat(file.fileno())
                raw = reading.unpack(file.read(reading.MAX_UNPACKED))
        except (KeyError, FileNotFoundError):
            self._is_complete = False
            return None
        except OSError as error:
            _warn(path, error)  # and it is tried again when it is renamed, or at the next start
            return None
        if not raw and 0 <= time.time() - status.st_mtime < _CLOCK_STEP:  # it is being written
            self._is_complete = False
            return None
        return Fetched(raw, status.st_mtime, status.st_ctime)

    def _change_times(self) -> list[int]:
        try:
            return [os.stat(self.name + place).st_ctime_ns for place in (b"/cur", b"/new")]
        except OSError:
            places = (self.name + place for place in (b"", b"/cur", b"/new"))
            return [os.stat(place).st_ctime_ns for place in places if os.path.isdir(place)] or [0]

    def _list(self) -> dict[bytes, bytes]:
        places = [p for p in (b"new/", b"cur/") if os.path.isdir(self.name + b"/" + p)] or [b""]
        files = {}
        for place in places:
            try:
                with os.scandir(self.name + b"/" + place) as entries:
                    for entry in entries:
                        key, _, flags = entry.name.partition(b":2,")
                        is_mail = not key.startswith((b".", b"dovecot")) and b"T" not in flags
                        if is_mail and entry.is_file(follow_symlinks=False):
                            files[key] = place + entry.name
            except FileNotFoundError:
                continue
        return files

    def _keywords(self) -> dict[str, str]:
        """Dovecot numbers keywords from 0, and writes them in names as letters from `a`."""
        try:
            with open(self.name + b"/dovecot-keywords", encoding="latin-1") as file:
                found = re.findall(r"^(\d\d?) (\S+)", file.read(65_536), re.M)
        except OSError:
            return {}
        return {chr(ord("a") + int(number)): word for number, word in found}


class Maildirs:
    """The folders that the settings name. A pattern with `{user}` stands for one for each user."""

    def __init__(self, engine: Engine) -> None:
        settings = engine.settings
        roles = {**settings.labels, INBOX: settings.inbox}
        for label, paths in (("spam", settings.spam), ("ham", settings.ham)):
            roles[label] = (*roles.get(label, ()), *paths)
        self._engine = engine
        self._patterns = [(path, role) for role, paths in roles.items() for path in paths]
        self._folders: dict[str, Maildir] = {}
        self._next_search = 0.0

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def verify(self) -> None:
        for path, role in self._patterns:
            if role != INBOX:
                check_label(role)
            if any(path == other and role != its for other, its in self._patterns):
                raise ConfigError(f"the folder {path} has two roles; give it one")
            if "{domain}" in path and "{user}" not in path:
                raise ConfigError(f"the pattern {path} names no user; add {{user}}")
            fixed = os.path.dirname(path.partition("{")[0]) if "{user}" in path else path
            if not os.path.isdir(fixed):
                raise ConfigError(f"there is no folder {fixed}; create it, or mend the path")
            if not os.access(fixed, os.R_OK | os.X_OK):
                raise ConfigError(f"cannot read the folder {fixed}; give this user access to it")

    def current(self) -> list[Maildir]:
        started = time.monotonic()
        if started >= self._next_search:
            self._folders = {
                path: self._folders.get(path) or Maildir(path, role, owner)
                for pattern, role in self._patterns
                for path, owner in self._matches(pattern)
            }
            spent = time.monotonic() - started
            self._next_search = started + max(_SEARCH_EVERY, 200 * spent)
        return list(self._folders.values())

    def _matches(self, pattern: str) -> Iterator[tuple[str, str]]:
        pieces = _PLACEHOLDER.split(pattern)
        if len(pieces) == 1:
            yield pattern, self._engine.owner(None)
            return
        shape = re.compile("([^/]+)".join(map(re.escape, pieces[::2])))
        for path in glob.glob("*".join(map(glob.escape, pieces[::2]))):
            if match := shape.fullmatch(path):
                names = dict(zip(pieces[1::2], match.groups(), strict=True))
                user = "@".join(names[part] for part in ("user", "domain") if part in names)
                with suppress(UsageError):  # a folder whose name is no user's
                    yield path, self._engine.owner(user)


def _warn(path: bytes, error: OSError) -> None:
    logs.warning("cannot read", path=os.fsdecode(path), reason=error.strerror)
