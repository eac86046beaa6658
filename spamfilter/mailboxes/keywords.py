"""A maildir's keywords. A file's name has a lower-case letter for each, and in each folder the file
`dovecot-keywords` says which keyword a letter stands for, numbering them from 0 for `a`.
"""

import os
import re
import time
from contextlib import suppress
from string import ascii_lowercase

from spamfilter.mailboxes import delivering

_FILE, _LOCK = b"/dovecot-keywords", b"/dovecot-uidlist.lock"
_DOVECOT_WAIT = 3  # seconds, at the most
_STALE = 120  # seconds, after which Dovecot too takes a lock to be left over


def defined(folder: bytes, letters: set[str]) -> dict[str, str]:
    """The keyword for each letter. Dovecot puts a new letter in a name before defining it.

    It holds a lock until both are done. The lock is checked first: if it is gone, the keywords that
    are read after it are complete.
    """
    deadline = time.monotonic() + _DOVECOT_WAIT
    while True:
        is_locked, found = os.path.exists(folder + _LOCK), read(folder)
        if not is_locked or letters <= found.keys() or time.monotonic() > deadline:
            return found
        time.sleep(0.01)


def read(folder: bytes) -> dict[str, str]:
    try:
        with open(folder + _FILE, encoding="latin-1") as file:
            found = re.findall(r"^(\d\d?) (\S+)", file.read(65_536), re.M)
    except OSError:
        return {}
    return {chr(ord("a") + int(number)): word for number, word in found}


def carried(flags: str, source: bytes, target: bytes) -> str:
    """The flags that mean in `target` what these mean in `source`.

    A letter that `source` does not define is a sync program's, which uses it in every folder.
    """
    letters = {*flags} & {*ascii_lowercase}
    meant = {x: word for x, word in defined(source, letters).items() if x in letters}
    there = _with(target, [*meant.values()]) if meant else {}
    moved = {there.get(meant[x].lower(), "") if x in meant else x for x in flags}
    return "".join(sorted(moved))


def _with(folder: bytes, words: list[str]) -> dict[str, str]:
    """Each keyword's letter, after defining those that are new. A folder has room for 26."""

    def letters() -> dict[str, str]:
        return {word.lower(): letter for letter, word in read(folder).items()}

    if letters().keys() >= {*map(str.lower, words)}:
        return letters()
    _lock(folder)
    try:
        known = letters()
        free = (x for x in ascii_lowercase if x not in known.values())
        new = zip(free, (word for word in words if word.lower() not in known), strict=False)
        _write(folder, read(folder) | dict(new))
    finally:
        os.unlink(folder + _LOCK)
    return letters()


def _lock(folder: bytes) -> None:
    """Raises FileExistsError while Dovecot has the lock."""
    deadline = time.monotonic() + _DOVECOT_WAIT
    with suppress(FileNotFoundError):
        while (
            time.monotonic() < deadline and time.time() - os.stat(folder + _LOCK).st_mtime < _STALE
        ):
            time.sleep(0.01)
        if time.monotonic() < deadline:
            os.unlink(folder + _LOCK)
    os.close(os.open(folder + _LOCK, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))


def _write(folder: bytes, keywords: dict[str, str]) -> None:
    path, before = folder + _FILE, 0.0
    with suppress(FileNotFoundError):
        before = os.stat(path).st_mtime
    draft = folder + b"/tmp/" + os.urandom(8).hex().encode()
    with open(draft, "x", encoding="latin-1") as file:
        delivering.give_to_owner(file.fileno(), os.fsdecode(folder))
        file.writelines(f"{ord(x) - ord('a')} {word}\n" for x, word in sorted(keywords.items()))
    os.utime(draft, (max(time.time(), before + 1),) * 2)  # Dovecot looks for a later second
    os.rename(draft, path)
