"""The maildirs that the settings name. A pattern with `{user}` stands for one for each user."""

import glob
import os
import time
from collections.abc import Mapping
from contextlib import suppress

from spamfilter.config import places
from spamfilter.config.owners import Owner
from spamfilter.engine import Engine, check_label, label_warning
from spamfilter.errors import ConfigError, UsageError
from spamfilter.mail.identity import DBOX_REMEDY
from spamfilter.mailboxes import delivering, finding
from spamfilter.mailboxes.folders import INBOX, SENT
from spamfilter.mailboxes.links import Claims
from spamfilter.mailboxes.maildir import Maildir
from spamfilter.sorting.sorter import Layout
from spamfilter.system import logs

_SEARCH_EVERY = 1.0  # the least number of seconds between searches for new users
_SYNC_MARKS = (".uidvalidity", ".isyncuidmap.db")  # mbsync keeps one in each folder
_FOREIGN = "not reading a folder that links to what is not that user's own"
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
        self._foreign: set[str] = set()
        self._next_search = 0.0

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def verify(self) -> list[str]:
        """Raises for a wrong setting, and returns warnings."""
        warnings: list[str] = []
        roles: dict[str, str] = {}
        for path, role in self._patterns:
            if role not in (INBOX, SENT):
                warnings += filter(None, [label_warning(check_label(role))])
            if roles.setdefault(os.path.realpath(path), role) != role:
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

    def current(self) -> list[Maildir]:
        started, engine = time.monotonic(), self._engine
        if started >= self._next_search:
            found, folders = self._search(), {}
            spent = time.monotonic() - started  # not counting look-ups that may wait for Postfix
            for real, (path, role, user) in found.items():
                with suppress(UsageError):  # skip a folder whose name is not a valid user name
                    owner = engine.directory.holder(user) if user else engine.owner
                    kept, has_inbox = self._folders.get(real), bool(engine.settings.inbox)
                    if not (kept and (kept.role, kept.owner) == (role, owner)):
                        kept = Maildir(path, role, owner, is_delivered_to=has_inbox)
                    folders[real] = kept
            self._folders = folders
            self._next_search = started + max(_SEARCH_EVERY, 200 * spent)
        return list(self._folders.values())

    def is_own(self, root: str, folder: Maildir) -> bool:
        """Whether a folder that was found in the mailbox `root` belongs to that mailbox's user."""
        patterns = [self._engine.settings.deliver, *(pattern for pattern, _ in self._patterns)]
        path = os.path.join(root, os.path.relpath(folder.path, os.path.realpath(root)))
        for pattern in filter(places.is_pattern, patterns):
            if user := places.user_of(pattern, root):
                return Claims(patterns).is_own(pattern, user, os.path.normpath(path))
        return True

    def _search(self) -> dict[str, tuple[str, str, str]]:
        """By its real path, each folder's path as it was given, its role and its user's name."""
        claims, found = Claims(pattern for pattern, _ in self._patterns), {}
        for pattern, role in self._patterns:
            matches = places.users_in(pattern) if places.is_pattern(pattern) else [(pattern, "")]
            for path, user in (x for x in matches if not (x[1] and os.path.isfile(x[0]))):
                real = os.path.realpath(path)
                if user and real != path and not claims.is_own(pattern, user, path):
                    if path not in self._foreign:
                        logs.warning(_FOREIGN, path=path)
                    self._foreign.add(path)
                elif real not in found or not os.path.islink(path):
                    found[real] = path, role, user
        return found


def layout_of(engine: Engine, root: str, owner: Owner, known: Mapping[bytes, str] = {}) -> Layout:
    """A maildir's folders. Their roles come from the settings, else `known`, else their names."""
    found = finding.find(os.path.realpath(root))
    inbox = Maildir(found.inbox or root, INBOX, owner)
    home = finding.top_of(found.inbox or os.path.realpath(root))
    usual = {"spam": found.spam, "ham": found.ham, SENT: found.sent}
    given = [(_beside(folder.path), folder.role) for folder in Maildirs(engine).current()]
    given += [(os.fsdecode(name), role) for name, role in known.items()]
    given += [(path, role) for role in usual for path in usual[role]]
    folders: dict[bytes, Maildir] = {}
    for path, role in given:
        if path.startswith(f"{home}/") and role != INBOX:
            folder = Maildir(path, role, owner, is_delivered_to=True)
            folders.setdefault(folder.name, folder)
    spam = [folder for folder in folders.values() if folder.role == "spam"]
    junk = next(iter(_synced(spam, inbox, home)), None)
    junk = junk or Maildir(f"{home}/{delivering.JUNK}", "spam", owner, is_delivered_to=True)
    if spam and not finding.is_maildir(spam[0].path) and junk is not spam[0]:
        logs.warning("there is no such spam folder", folder=spam[0].path, instead=junk.path)
    return Layout(root, inbox, junk, [folder for folder in folders.values() if folder is not junk])


def _beside(path: str) -> str:
    """Where the folder stands among its neighbours, even if it is itself a link."""
    above, name = os.path.split(path)
    return os.path.join(os.path.realpath(above), name)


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


def _closed_on_the_way(pattern: str) -> str | None:
    """The first folder on the pattern's path that may not be entered, and so hides matches."""
    steps = pattern.split("/")
    for end in range(2, len(steps) + 1):
        is_listed = end == len(steps) or "{" in steps[end]
        for path in filter(os.path.isdir, glob.glob(places.as_glob("/".join(steps[:end])))):
            try:  # `os.access` would not count the capability that the unit grants
                os.scandir(path).close() if is_listed else os.stat(f"{path}/.")
            except PermissionError:
                return path
    return None
