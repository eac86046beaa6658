"""Finding a person's maildir, and the folders in it that hold spam and good mail."""

import os
from typing import NamedTuple

from spamfilter.errors import InputError

SPAM_NAMES = ("junk", "spam", "junk e-mail", "junk email", "junk mail", "bulk mail")
_HAM_NAMES = ("ham", "not spam", "notspam", "archive", "archives")
_USUAL = ("~/Maildir", "~/.maildir", "~/Mail", "~/mail", "~/.mail")


class Mailbox(NamedTuple):
    inbox: str
    spam: list[str]
    ham: list[str]


def find(root: str | None) -> Mailbox:
    """Knows Maildir++ (`.Junk` inside the inbox) and mbsync's layout (`Junk` beside `INBOX`)."""
    if root and not os.path.isdir(root):
        raise InputError(f"there is no folder {root}; check --maildir")
    usual = [os.environ.get("MAILDIR", ""), *map(os.path.expanduser, _USUAL)]
    for place in map(os.path.abspath, filter(os.path.isdir, [root] if root else usual)):
        folders = {
            entry.path: entry.name.lower().lstrip(".").removeprefix("inbox.")
            for entry in sorted(os.scandir(place), key=lambda entry: entry.name)
            if _is_maildir(entry.path)
        }
        inboxes = [path for path, name in folders.items() if name == "inbox"]
        found = Mailbox(
            place if _is_maildir(place) else "".join(inboxes[:1]),
            [path for path, name in folders.items() if name in SPAM_NAMES],
            [path for path, name in folders.items() if name in _HAM_NAMES],
        )
        if any(found):
            return found
    return Mailbox("", [], [])


def _is_maildir(path: str) -> bool:
    return os.path.isdir(f"{path}/cur") or os.path.isdir(f"{path}/new")
