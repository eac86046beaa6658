"""The maildirs that the settings name. A pattern with `{user}` stands for one for each user."""

import glob
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from spamfilter.engine import Engine, check_label, label_warning
from spamfilter.errors import ConfigError, UsageError
from spamfilter.mail.identity import DBOX_REMEDY
from spamfilter.mailboxes import delivering, finding
from spamfilter.mailboxes.folders import INBOX, SENT, Folder
from spamfilter.mailboxes.maildir import Maildir
from spamfilter.mailboxes.sorter import Layout
from spamfilter.processes import logs
from spamfilter.users.owners import Owner

_PLACEHOLDER = re.compile(r"\{(user|domain)\}")
_SEARCH_EVERY = 1.0  # the least number of seconds between searches for new users
_SYNC_MARKS = (".uidvalidity", ".isyncuidmap.db")  # mbsync keeps one in each folder
_ACCESS = "run as its owner, or see 'Reading users' mail' in docs/running.md"


class Maildirs:
    def __init__(self, engine: Engine) -> None:
        settings = engine.settings
        roles = {**settings.labels, INBOX: settings.inbox, SENT: settings.sent}
        for label, paths in (("spam", settings.spam), ("ham", settings.ham)):
            roles[label] = (*roles.get(label, ()), *paths)
        self._engine = engine
        self._patterns = [(path, role) for role, paths in roles.items() for path in paths]
        self._folders: dict[str, Maildir] = {}
        self._next_search = 0.0

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def verify(self) -> list[str]:
        """Raises for a wrong setting, and returns warnings."""
        warnings: list[str] = []
        for path, role in self._patterns:
            if role not in (INBOX, SENT):
                warnings += filter(None, [label_warning(check_label(role))])
            if any(path == other and role != other_role for other, other_role in self._patterns):
                raise ConfigError(f"the folder {path} has two roles; give it one")
            if "{domain}" in path and "{user}" not in path:
                raise ConfigError(f"the pattern {path} names no user; add {{user}}")
            fixed = os.path.dirname(path.partition("{")[0]) if "{user}" in path else path
            if os.path.isfile(fixed):
                raise ConfigError(f"{fixed} is not a folder; teach an mbox with `spamfilter train`")
            if not os.path.exists(fixed) and not _closed_on_the_way(fixed):
                warnings.append(f"there is no folder {fixed} yet; it is watched for")
        for path in map(os.fsdecode, (folder.name for folder in self.current())):
            inside = ("/dbox-Mails", "/mailboxes/INBOX/dbox-Mails")
            if path.endswith("dbox-Mails") or any(os.path.isdir(path + x) for x in inside):
                raise ConfigError(f"{path} is in Dovecot's dbox format; {DBOX_REMEDY}")
        return warnings

    def unreadable(self) -> list[str]:
        """A message for each folder that exists but that this user may not read."""
        closed = {_closed_on_the_way(pattern) for pattern, _ in self._patterns}
        for folder in self._folders.values() if self.current() else ():
            try:
                for file in list(folder.files().values())[:3]:
                    open(folder.name + b"/" + file, "rb").close()
            except PermissionError as error:
                closed.add(os.fsdecode(error.filename))
            except OSError:
                continue
        return [f"cannot read {path}; {_ACCESS}" for path in sorted(filter(None, closed))]

    def current(self) -> list[Folder]:
        started, has_inbox = time.monotonic(), bool(self._engine.settings.inbox)
        if started >= self._next_search:
            found = [(pattern, role, [*users_in(pattern)]) for pattern, role in self._patterns]
            spent = time.monotonic() - started  # not counting look-ups that may wait for Postfix
            self._folders = {
                path: self._folders.get(path)
                or Maildir(path, role, owner, is_delivered_to=has_inbox)
                for pattern, role, users in found
                for path, owner in self._owned(pattern, users)
            }
            self._next_search = started + max(_SEARCH_EVERY, 200 * spent)
        return list(self._folders.values())

    def _owned(self, pattern: str, users: list[tuple[str, str]]) -> Iterator[tuple[str, Owner]]:
        if not _PLACEHOLDER.search(pattern):
            yield pattern, self._engine.owner
        for path, user in users:
            with suppress(UsageError):  # skip a folder whose name is not a valid user name
                yield path, self._engine.directory.holder(user)


def users_in(pattern: str) -> Iterator[tuple[str, str]]:
    """Yield each path that matches the pattern, with the name of its user."""
    pieces = _PLACEHOLDER.split(pattern)
    shape = re.compile("([^/]+)".join(map(re.escape, pieces[::2])))
    for path in glob.glob(_as_glob(pattern)) if pieces[1:] else ():
        if match := shape.fullmatch(path):
            names = dict(zip(pieces[1::2], match.groups(), strict=True))
            yield path, "@".join(names[part] for part in ("user", "domain") if part in names)


def layout_of(engine: Engine, root: str, owner: Owner, known: Mapping[bytes, str] = {}) -> Layout:
    """A maildir's folders. Their roles come from the settings, else `known`, else their names."""
    found = finding.find(root)
    inbox = Maildir(found.inbox or root, INBOX, owner)
    home = finding.top_of(inbox.path)
    usual = {"spam": found.spam, "ham": found.ham, SENT: found.sent}
    given = [(folder.name, folder.role) for folder in Maildirs(engine).current()]
    given += [*known.items(), *((os.fsencode(x), role) for role in usual for x in usual[role])]
    folders: dict[str, Maildir] = {}
    for name, role in given:
        if (path := os.fsdecode(name)).startswith(f"{home}/") and role != INBOX:
            folders.setdefault(path, Maildir(path, role, owner, is_delivered_to=True))
    spam = [folder for folder in folders.values() if folder.role == "spam"]
    junk = next(iter(_synced(spam, inbox, home)), None)
    junk = junk or Maildir(f"{home}/{delivering.JUNK}", "spam", owner, is_delivered_to=True)
    if spam and not finding.is_maildir(spam[0].path) and junk is not spam[0]:
        logs.warning("there is no such spam folder", folder=spam[0].path, instead=junk.path)
    return Layout(root, inbox, junk, [folder for folder in folders.values() if folder is not junk])


def _synced(spam: list[Maildir], inbox: Maildir, home: str) -> list[Maildir]:
    """The spam folders that are synced. Filing elsewhere would delete the server's copy."""
    if marks := [x for x in _SYNC_MARKS if os.path.exists(f"{inbox.path}/{x}")]:
        spam = [x for x in spam if any(os.path.exists(f"{x.path}/{mark}") for mark in marks)]
    elif inbox.is_synced():
        signs = {folder: folder.is_synced() for folder in spam}
        spam = [x for x in spam if signs[x]] + [x for x in spam if signs[x] is None]
    elif home == inbox.path:
        return spam
    if not (spam := [folder for folder in spam if finding.is_maildir(folder.path)]):
        remedy = "have the sync cover the server's, run it, and name it with --spam DIR"
        raise ConfigError(f"found no spam folder in {home} that is synced; {remedy}")
    return spam


def _as_glob(pattern: str) -> str:
    return "*".join(map(glob.escape, _PLACEHOLDER.split(pattern)[::2]))


def _closed_on_the_way(pattern: str) -> str | None:
    """The first folder on the pattern's path that may not be entered, and so hides matches."""
    steps = pattern.split("/")
    for end in range(2, len(steps) + 1):
        is_listed = end == len(steps) or "{" in steps[end]
        for path in filter(os.path.isdir, glob.glob(_as_glob("/".join(steps[:end])))):
            try:  # `os.access` would not count the capability that the unit grants
                os.scandir(path).close() if is_listed else os.stat(f"{path}/.")
            except PermissionError:
                return path
    return None
