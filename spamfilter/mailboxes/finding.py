"""Finding a person's maildir, and the folders in it that hold spam, good mail and sent mail.

It knows Maildir++ (`.Junk` inside the inbox) and mbsync's layout (`Junk` beside `INBOX`).
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from spamfilter.errors import InputError
from spamfilter.mailboxes.folders import SENT_NAMES, SPAM_NAMES, TRASH_NAMES

HAM_NAMES = ("ham", "not spam", "notspam", "archive", "archives")
_USUAL = ("~/Maildir", "~/.maildir", "~/Mail", "~/mail", "~/.mail")
_DEEPEST = 3


class Mailbox(NamedTuple):
    inbox: str
    spam: list[str]
    ham: list[str]
    sent: list[str]


def find(root: str | None) -> Mailbox:
    if root and not os.path.isdir(root):
        raise InputError(f"there is no folder {root}; check the path of the maildir")
    usual = [os.environ.get("MAILDIR", ""), *map(os.path.expanduser, _USUAL)]
    for place in map(os.path.abspath, filter(os.path.isdir, [root] if root else usual)):
        if root and os.path.basename(place).lower() == "inbox" and not _named(place, SPAM_NAMES):
            place = os.path.dirname(place)
        inbox = place if _is_maildir(place) else "".join(_named(place, ["inbox"])[:1])
        found = Mailbox(inbox, *(_named(place, x) for x in (SPAM_NAMES, HAM_NAMES, SENT_NAMES)))
        if any(found):
            return found
    return Mailbox("", [], [], [])


def other_folders(folder: str) -> list[str]:
    """The rest of the mailbox that a spam folder is in, but for Trash and other spam folders."""
    root = os.path.dirname(folder)
    root = os.path.dirname(root) if os.path.basename(root).startswith("[") else root
    unwanted = {*TRASH_NAMES, *SPAM_NAMES}
    return [
        path
        for path in [root] * _is_maildir(root) + _maildirs_in(root, _DEEPEST)
        if path != folder and unwanted.isdisjoint(_steps(os.path.relpath(path, root)))
    ]


def _named(root: str, names: Sequence[str]) -> list[str]:
    found = {path: _steps(os.path.relpath(path, root)) for path in _maildirs_in(root, 2)}
    return [
        path
        for path, (*above, name) in found.items()
        if name in names and all(step == "inbox" or step.startswith("[") for step in above)
    ]


def _steps(relative: str) -> list[str]:
    return [*filter(None, relative.lower().replace("/", ".").split("."))] or [""]


def _maildirs_in(root: str, depth: int) -> list[str]:
    found = []
    with suppress(OSError):
        for entry in sorted(os.scandir(root), key=lambda entry: entry.name) if depth else ():
            if entry.is_dir() and entry.name not in ("cur", "new", "tmp"):
                found += [entry.path] * _is_maildir(entry.path) + _maildirs_in(
                    entry.path, depth - 1
                )
    return found


def _is_maildir(path: str) -> bool:
    return os.path.isdir(f"{path}/cur") or os.path.isdir(f"{path}/new")
