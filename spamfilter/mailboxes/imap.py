"""A folder on an IMAP server, for the watcher and the sorter.

Folders are opened read-only and messages fetched with PEEK, so none is marked read. No request
grows with the mailbox: a folder is listed once, in steps from its newest end, and after that only
what is new or changed is asked for. Keywords are fetched, since Exchange cannot search for them.
"""

import json
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, ProtocolError

from spamfilter.config.owners import Owner
from spamfilter.mail import limits
from spamfilter.mailboxes.folders import (
    INBOX,
    Fetched,
    Flags,
    Folder,
    FolderChanges,
    is_near,
    keyword_of,
)
from spamfilter.mailboxes.imap_connection import Connection
from spamfilter.system import logs

_STEP = 2_000  # messages listed in one pass
_WATCHED = 100  # without CONDSTORE, the newest inbox messages whose flags each pass fetches
_LISTED_AGAIN = 86_400  # without CONDSTORE, seconds between full listings
_MOST_DROPS = 2  # dropped connections that one message may cause


@dataclass
class _State:
    validity: int
    first_new: int  # the lowest UID of mail that came while we watched
    next_uid: int
    count: int
    modseq: int
    below: int  # lower UIDs are not yet listed
    listed_at: float


class ImapFolder:
    is_local = False

    def __init__(self, connection: Connection, path: str, role: str, owner: Owner) -> None:
        self.connection = connection
        self.path = path
        self._prefix = f"{connection.account.place}/"
        self.name = (self._prefix + path).encode()
        self.role = role
        self.owner = owner
        self.next_uid = 0  # the folder's UIDNEXT at the last pass
        self._drops: dict[bytes, int] = {}
        self._moved_out = 0  # messages that we moved since the last pass, and need not search for

    def changes(self, state: str, known: Callable[[], set[bytes]]) -> FolderChanges | None:
        try:
            return self._changes(state, known)
        except IMAPClientAbortError:
            raise
        except IMAPClientError as error:
            if self.role == INBOX:
                raise
            logs.warning("cannot read", folder=self.path, reason=error)
            return None

    def _changes(self, state: str, known: Callable[[], set[bytes]]) -> FolderChanges | None:
        connection, now = self.connection, self.connection.open(self.path)
        validity, count = int(now[b"UIDVALIDITY"]), int(now[b"EXISTS"])
        modseq = int(now.get(b"HIGHESTMODSEQ") or 0) if connection.has_modseq else 0
        self.next_uid = next_uid = connection.next_uid(now)
        was, gone = _State(**json.loads(state)) if state else None, set()
        if was is None or was.validity != validity:
            gone = {key for key in known() if not key.startswith(b"%d." % validity)}
            was = _State(validity, next_uid, next_uid, count, modseq, next_uid, time.time())
            if not state and known():  # any of those may have gone, so the count proves nothing
                was.count = -1
        elif not modseq and not was.below and time.time() - was.listed_at > _LISTED_AGAIN:
            was.below, was.listed_at = next_uid, time.time()

        new = [uid for _, some in connection.search(next_uid, was.next_uid) for uid in some]
        uids = set(new)
        if modseq and was.modseq and modseq != was.modseq:  # RFC 7162 3.1.5
            for _, some in connection.search(next_uid, 1, "MODSEQ", was.modseq + 1):
                uids.update(some)
        elif not modseq and self.role == INBOX:
            uids.update(connection.newest(next_uid, min(_WATCHED, count)))
        older = connection.newest(was.below, min(_STEP, count))
        uids.update(older)
        missing, self._moved_out = was.count + len(new) - count - self._moved_out, 0
        if missing:
            gone |= self._expunged(validity, next_uid, missing, known())
        entries = {}
        for uid, data in connection.fetch(sorted(uids, reverse=True), "FLAGS"):
            key, flags = b"%d.%d" % (validity, uid), [_text(x).lower() for x in data[b"FLAGS"]]
            if "\\deleted" in flags:
                gone.add(key)
            else:
                is_old = uid < was.first_new
                entries[key] = Flags("\\seen" in flags, keyword_of(flags), is_old, True)
        below = older[-1] if len(older) == _STEP else 0
        later = _State(validity, was.first_new, next_uid, count, modseq, below, was.listed_at)
        after = json.dumps(asdict(later))
        return FolderChanges(entries, gone, after, below > 0) if after != state or uids else None

    def accept(self) -> None:
        """There is nothing to do: the watcher stores all of this folder's state."""

    def size_of(self, key: bytes) -> None:
        return None

    def fetch(self, key: bytes, *, is_urgent: bool = False) -> Fetched | None:
        connection, uid = self.connection, self._uid(key)
        if not uid or not (is_urgent or connection.has_budget()):
            return None
        if self._drops.get(key, 0) >= _MOST_DROPS:
            return self._refused(uid, "the server hangs up when asked for it")
        self._drops[key] = self._drops.get(key, 0) + 1
        try:
            data = connection.download(uid, limits.MESSAGE_BYTES)
        except IMAPClientAbortError as error:
            raise IMAPClientAbortError(f"{error}, at UID {uid} in {self.path}") from None
        except (IMAPClientError, ProtocolError, ValueError) as error:
            del self._drops[key]
            return self._refused(uid, error)
        del self._drops[key]
        if (raw := _body(data)) is None:
            return self._refused(uid, "the server sent nothing")
        stored = data[b"INTERNALDATE"].timestamp() if data.get(b"INTERNALDATE") else time.time()
        return Fetched(raw, data.get(b"RFC822.SIZE") or len(raw), stored)

    def is_beside(self, name: bytes, role: str) -> bool:
        return name.startswith(self._prefix.encode())

    def strays(self, sizes: set[int], since: float, watched: Collection[bytes]) -> Iterator[bytes]:
        """Check only the newest mail in each folder, since a moved message gets a new UID."""
        connection = self.connection
        for path in connection.ordinary_folders(self.path):
            try:
                if (self._prefix + path).encode() in watched:
                    continue
                now = connection.open(path)
                uids = connection.newest(
                    connection.next_uid(now), min(len(sizes) + 50, now[b"EXISTS"])
                )
                for uid, data in list(connection.fetch(uids, "RFC822.SIZE")):
                    if is_near(data[b"RFC822.SIZE"], sizes):
                        yield _body(connection.download(uid, limits.MESSAGE_BYTES)) or b""
            except IMAPClientAbortError:
                raise
            except IMAPClientError:
                continue

    def move(self, key: bytes, target: Folder, *, is_copied: bool) -> bool | None:
        assert isinstance(target, ImapFolder)
        client, uid = self.connection.client, 0
        try:
            if not (uid := self._uid(key, writable=True)):
                return False
            if client.has_capability("MOVE") and not is_copied:
                client.move([uid], target.path)
            else:
                if not is_copied:
                    client.copy([uid], target.path)
                    is_copied = True
                client.delete_messages([uid], silent=True)
                if not client.has_capability("UIDPLUS"):  # EXPUNGE would remove other mail too
                    return True
                client.uid_expunge([uid])
        except IMAPClientAbortError:
            raise
        except IMAPClientError as error:
            logs.warning("cannot move; will retry", folder=self.path, uid=uid, reason=error)
            return None if is_copied else False
        self._moved_out += 1
        return True

    def _uid(self, key: bytes, *, writable: bool = False) -> int:
        """Open the folder and return the key's UID, or 0 if UIDVALIDITY has changed since."""
        validity, _, uid = key.partition(b".")
        now = self.connection.open(self.path, writable=writable, may_stay=True)
        return int(uid) if int(validity) == int(now[b"UIDVALIDITY"]) else 0

    def _expunged(self, validity: int, end: int, missing: int, known: set[bytes]) -> set[bytes]:
        """The keys of removed messages. The search starts at the newest, which move most often."""
        prefix, found = b"%d." % validity, set()
        ours = {int(key[len(prefix) :]) for key in known if key.startswith(prefix)}
        for lowest, there in self.connection.search(end, 1, width=_WATCHED):
            ours.difference_update(there)
            found = {uid for uid in ours if lowest <= uid < end}
            if len(found) == missing > 0:
                break
        return {prefix + b"%d" % uid for uid in found}

    def _refused(self, uid: int, reason: object) -> Fetched | None:
        logs.warning("cannot fetch; will retry", folder=self.path, uid=uid, reason=reason)
        return None


def _body(data: dict[bytes, Any]) -> bytes | None:
    found: bytes | None = data.get(b"BODY[]<0>", data.get(b"BODY[]"))
    return found


def _text(flag: object) -> str:
    return flag.decode("latin-1") if isinstance(flag, bytes) else str(flag)
