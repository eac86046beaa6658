"""Finding a person's maildir, and the folders in it that hold spam, good mail and sent mail.

It knows Maildir++ (`.Junk` inside the inbox) and mbsync's layout (`Junk` beside `INBOX`). With
Dovecot's DIRNAME, each maildir is one level further down (`Junk/Maildir` and `INBOX/Maildir`).
"""

import os
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from spamfilter.errors import InputError
from spamfilter.mailboxes import names

_USUAL = ("~/Maildir", "~/.maildir", "~/Mail", "~/mail", "~/.mail")
_DEEPEST = 3


class FoundFolders(NamedTuple):
    inbox: str
    spam: list[str]
    ham: list[str]
    sent: list[str]


def find(root: str | None) -> FoundFolders:
    if root and not os.path.isdir(root):
        raise InputError(f"there is no folder {root}; check the path of the maildir")
    usual = [os.environ.get("MAILDIR", ""), *map(os.path.expanduser, _USUAL)]
    for place in map(os.path.abspath, filter(os.path.isdir, [root] if root else usual)):
        inbox = place if is_maildir(place) else _inbox_in(place)
        top, inside = top_of(inbox) or place, _dirname_of(inbox)
        folders = _uses_in(top if top != inbox else place, _DEEPEST - 1, inside)
        found = FoundFolders(
            inbox, *(names.used_for(x, folders) for x in ("spam", "archive", "sent"))
        )
        if any(found):
            return found
    return FoundFolders("", [], [], [])


def home_of(folder: str, *, is_inbox: bool) -> str:
    """The top folder of the mailbox that `folder` is in, or "" if it belongs to none."""
    above, name = os.path.split(folder)
    root = above if name.startswith(".") and is_maildir(above) else folder
    if _is_named_inbox(root):
        return os.path.dirname(root)
    if root != folder or any("/." in x[len(root) :] for x in _maildirs_in(root, 1)):
        return root
    homes = filter(_inbox_in, map(str, PurePath(folder).parents[:_DEEPEST]))
    return next(homes, folder if is_inbox else "")


def other_folders(folder: str) -> list[str]:
    """The other folders in a spam folder's mailbox, except Trash and subfolders of spam."""
    above = [*map(str, PurePath(folder).parents[:_DEEPEST])]
    root = home_of(folder, is_inbox=False) or next(filter(is_maildir, above), above[0])
    found: dict[str, list[str]] = {root: []} if is_maildir(root) else {}
    return [
        path
        for path, uses in (found | _uses_in(root, _DEEPEST)).items()
        if not (path + "/").startswith((f"{folder}/", f"{folder}."))
        if {*uses}.isdisjoint(names.UNWANTED)
    ]


def top_of(inbox: str) -> str:
    """The folder that holds the mailbox's other folders: the inbox, or the parent of `INBOX`."""
    named = inbox.removesuffix(_dirname_of(inbox))
    return os.path.dirname(named) if _is_named_inbox(named) else inbox


def _dirname_of(inbox: str) -> str:
    """What follows INBOX in the path of `INBOX/Maildir`, or else ""."""
    above, name = os.path.split(inbox)
    return f"/{name}" if os.path.basename(above) == "INBOX" and not is_maildir(above) else ""


def _is_named_inbox(path: str) -> bool:
    return os.path.basename(path).lower() == "inbox"


def is_maildir(path: str) -> bool:
    return os.path.isdir(f"{path}/cur") or os.path.isdir(f"{path}/new")


def _inbox_in(folder: str) -> str:
    paths = (f"{folder}/{name}" for name in ("INBOX", "Inbox", "inbox", ".INBOX"))
    return next(filter(is_maildir, paths), "") or "".join(_maildirs_in(f"{folder}/INBOX", 1)[:1])


def _uses_in(root: str, depth: int, inside: str = "") -> dict[str, list[str]]:
    named = {x: os.path.relpath(x, root).removesuffix(inside) for x in _maildirs_in(root, depth)}
    return {path: names.uses_of(x.replace("/", ".").split(".")) for path, x in named.items()}


def _maildirs_in(root: str, depth: int) -> list[str]:
    found = []
    with suppress(OSError):
        for entry in sorted(os.scandir(root), key=lambda entry: entry.name) if depth else ():
            if entry.is_dir() and entry.name not in ("cur", "new", "tmp"):
                found += [entry.path] if is_maildir(entry.path) else []
                found += _maildirs_in(entry.path, depth - 1)
    return found
