"""Filtering mail at a provider: learn from the server's folders, and move new spam to Junk.

Messages are fetched with PEEK from folders opened read-only, so none is marked read. The only
change ever made is a move from the inbox to Junk, and each message is considered for it once.
"""

import time
from collections.abc import Iterator

from imapclient import IMAPClient
from imapclient.imapclient import JUNK

from spamfilter import logs
from spamfilter.engine import Mail, Purpose
from spamfilter.errors import ConfigError
from spamfilter.mail import limits
from spamfilter.mailboxes.finding import SPAM_NAMES
from spamfilter.mailboxes.rules import INBOX, role_of
from spamfilter.mailboxes.watcher import Entry, Fetched, Watcher


class Account:
    """One connection, and the folder that it has open."""

    def __init__(self, client: IMAPClient, name: str) -> None:
        self.client = client
        self.name = name
        self._open: tuple[str, bool] | None = None

    def open(self, folder: str, *, writable: bool = False) -> int:
        """Returns the folder's UIDVALIDITY."""
        self._open = None
        validity = int(self.client.select_folder(folder, readonly=not writable)[b"UIDVALIDITY"])
        self._open = (folder, writable)
        return validity

    def has_open(self, folder: str) -> bool:
        return self._open == (folder, False)

    def find_junk(self, named: str) -> str:
        folders = self.client.list_folders()
        marked = [name for flags, _, name in folders if JUNK in flags]
        usual = [
            name
            for _, separator, name in folders
            if name.rpartition((separator or b"/").decode())[2].lower() in SPAM_NAMES
        ]
        found = [named] if named else marked or usual
        if not found:
            raise ConfigError("the server marks no folder as Junk; name one with --junk")
        return str(found[0])


class ImapFolder:
    def __init__(self, account: Account, path: str, role: str, owner: str) -> None:
        if not account.client.folder_exists(path):
            raise ConfigError(f"the server has no folder {path!r}; create it, or mend the name")
        self.account = account
        self.path = path
        self.name = f"imap:{account.name}/{path}".encode()
        self.role = role
        self.owner = owner
        self.entries: dict[bytes, Entry] = {}
        self._accepted: dict[bytes, Entry] = {}
        self._validity = 0
        self._is_catching_up = True

    def know_start(self, watcher: Watcher) -> None:
        """Whether an earlier run saw this folder, so that a new UID means a move since then."""
        self._validity = self.account.open(self.path)
        self._is_catching_up = not any(map(self._uid, watcher.seen.keys(self.name)[:1]))

    def changes(self) -> tuple[dict[bytes, Entry], set[bytes]] | None:
        validity = self.account.open(self.path)
        self._is_catching_up |= validity != self._validity
        self._validity = validity
        search = self.account.client.search
        unread = set(search(["UNSEEN"]))
        keywords: dict[int, list[str]] = {}
        for keyword in ("Junk", "$Junk", "NonJunk", "$NotJunk"):
            for uid in search(["KEYWORD", keyword]):
                keywords.setdefault(uid, []).append(keyword)
        self.entries = {
            b"%d.%d" % (validity, uid): Entry(
                role_of(self.role, keywords.get(uid, [])), uid not in unread
            )
            for uid in search(["UNDELETED"])
        }
        altered = {key: now for key, now in self.entries.items() if self._accepted.get(key) != now}
        return altered, set(self.entries)

    def accept(self) -> None:
        self._accepted, self._is_catching_up = self.entries, False

    def fetch(self, key: bytes) -> Fetched | None:
        if not self.account.has_open(self.path) and self.account.open(self.path) != self._validity:
            return None
        uid = self._uid(key)
        wanted = [f"BODY.PEEK[]<0.{limits.MESSAGE_BYTES}>", "INTERNALDATE"]
        data = self.account.client.fetch([uid], wanted).get(uid, {}) if uid else {}
        raw = data.get(b"BODY[]<0>", data.get(b"BODY[]"))
        if raw is None:
            return None
        arrival = data[b"INTERNALDATE"].timestamp() if data.get(b"INTERNALDATE") else time.time()
        # IMAP does not say when a message was moved. What a first look finds must not undo `train`.
        return Fetched(raw, arrival, arrival if self._is_catching_up else time.time())

    def move(self, key: bytes, target: str) -> None:
        client, uid = self.account.client, self._uid(key)
        if self.account.open(self.path, writable=True) != self._validity:
            return
        if client.has_capability("MOVE"):
            client.move([uid], target)
            return
        client.copy([uid], target)
        client.delete_messages([uid])
        if client.has_capability("UIDPLUS"):  # a plain EXPUNGE would remove others' mail too
            client.uid_expunge([uid])

    def _uid(self, key: bytes) -> int:
        validity, _, uid = key.partition(b".")
        return int(uid) if int(validity) == self._validity else 0


class Sorter:
    """One pass after another over one connection."""

    def __init__(self, account: Account, watcher: Watcher, *, dry_run: bool) -> None:
        engine = watcher.engine
        self._watcher = watcher
        self._dry_run = dry_run
        self._owner = engine.owner(None)
        self._junk = account.find_junk(engine.settings.imap_junk)
        roles = {self._junk: "spam", **dict.fromkeys(engine.settings.imap_ham, "ham")}
        self._inbox = ImapFolder(account, "INBOX", INBOX, self._owner)
        self._folders = [ImapFolder(account, *role, self._owner) for role in roles.items()]
        self._folders.append(self._inbox)
        self._considered: set[bytes] = set()
        for folder in self._folders:
            folder.know_start(watcher)

    def sort(self) -> None:
        if self._dry_run:
            self._inbox.changes()
        else:
            self._watcher.look(self._folders)
        engine = self._watcher.engine
        for key, mail in self._new_mail():
            verdict = engine.classify(mail)
            is_spam = verdict.verdict == "spam"
            action = "left" if not is_spam else "would move" if self._dry_run else "moved"
            if not self._dry_run:
                # Before the move: a crash between the two leaves spam in the inbox, no worse.
                self._watcher.seen.note_scored(self._owner, mail.identities[0], was_moved=is_spam)
                if is_spam:
                    self._inbox.move(key, self._junk)
            facts = {"verdict": verdict.verdict, "score": round(verdict.score, 1)}
            logs.info(action, **facts, **{"from": mail.sender}, subject=mail.subject)

    def _new_mail(self) -> Iterator[tuple[bytes, Mail]]:
        """Unread inbox mail that was never scored, taught as ham, or seen in Junk."""
        seen, engine = self._watcher.seen, self._watcher.engine
        self._considered &= self._inbox.entries.keys()
        for key, entry in self._inbox.entries.items():
            if key in self._considered or entry != Entry(INBOX, is_read=False):
                continue
            row = seen.at(self._inbox.name, key)
            if not (row and self._was_seen(row.identity)) and (fetched := self._inbox.fetch(key)):
                mail = engine.examine(fetched.raw, Purpose.TEACH)
                if not mail.problem and not any(map(self._was_seen, mail.identities)):
                    yield key, mail
            self._considered.add(key)

    def _was_seen(self, identity: bytes) -> bool:
        seen, known = self._watcher.seen, self._watcher.engine.known(self._owner, identity)
        in_spam = any(copy.role == "spam" for copy in seen.copies(self._owner, identity))
        is_scored = seen.was_moved(self._owner, identity) is not None
        return is_scored or in_spam or bool(known and known.label != "spam")
