"""A folder on an IMAP server, as one to watch and sort.

Folders are opened read-only and messages fetched with PEEK, so none is marked read. No request
grows with the mailbox: a folder is listed once, in steps from its newest end, and after that only
what is new or changed is asked for. Keywords are fetched, since Exchange cannot search for them.
"""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, ProtocolError

from spamfilter import logs
from spamfilter.mail import limits
from spamfilter.mailboxes.folders import INBOX, Changes, Entry, Fetched, Folder, is_near, keyword_of
from spamfilter.mailboxes.imap_connection import Connection

_STEP = 2_000  # messages listed in one look
_FLAGS_AT_ONCE = 500  # RFC 7162 4: a command line should stay under 8,192 bytes
_SEARCHED_AT_ONCE = 5_000
_WATCHED = 100  # without CONDSTORE, the newest in the inbox whose flags are asked for at each look
_LISTED_AGAIN = 86_400  # and seconds after which all are
_MOST_DROPS = 2  # of the connection, over one message


@dataclass
class _State:
    validity: int
    first_new: int  # the lowest UID of mail that came while we watched
    next_uid: int
    count: int
    modseq: int
    unlisted: int  # messages at the old end
    listed_at: float


class ImapFolder:
    reads_unread = False

    def __init__(self, connection: Connection, path: str, role: str, owner: str) -> None:
        self.connection = connection
        self.path = path
        self.name = f"imap:{connection.account.name}/{path}".encode()
        self.role = role
        self.owner = owner
        self._drops: dict[bytes, int] = {}
        self._copied: set[bytes] = set()
        self._moved_out = 0  # since the last look; those need not be searched for

    def changes(self, state: str, known: Callable[[], set[bytes]]) -> Changes | None:
        try:
            return self._changes(state, known)
        except IMAPClientAbortError:
            raise
        except IMAPClientError as error:
            if self.role == INBOX:
                raise
            logs.warning("cannot read", folder=self.path, reason=error)
            return None

    def _changes(self, state: str, known: Callable[[], set[bytes]]) -> Changes | None:
        now, search = self.connection.open(self.path), self.connection.client.search
        validity, count = int(now[b"UIDVALIDITY"]), int(now[b"EXISTS"])
        modseq = int(now.get(b"HIGHESTMODSEQ") or 0)
        next_uid = int(now.get(b"UIDNEXT") or max(search("*") if count else [0]) + 1)
        was = _State(**json.loads(state)) if state else None
        gone = set()
        if was is None or was.validity != validity:
            gone = {key for key in known() if not key.startswith(b"%d." % validity)}
            was = _State(validity, next_uid, next_uid, count, modseq, count, time.time())
            was.count = -1 if not state and known() else count  # as an older release left it
        elif not modseq and not was.unlisted and time.time() - was.listed_at > _LISTED_AGAIN:
            was.unlisted, was.listed_at = count, time.time()

        new = self._uids(was.next_uid, next_uid)
        uids = set(new)
        if modseq and was.modseq and modseq != was.modseq:  # RFC 7162 3.1.5
            for span in _spans(count):
                uids.update(search([span, "MODSEQ", was.modseq + 1]))
        elif not modseq and count and self.role == INBOX:
            uids.update(search(f"{max(count - _WATCHED, 1)}:{count}"))
        if last := min(was.unlisted, count):
            uids.update(search(f"{max(last - _STEP + 1, 1)}:{last}"))
        missing, self._moved_out = was.count + len(new) - count - self._moved_out, 0
        if missing:
            gone |= self._expunged(validity, count, missing, known())
        entries = {}
        for uid, flags in self._flags(sorted((x for x in uids if x < next_uid), reverse=True)):
            key = b"%d.%d" % (validity, uid)
            if "\\deleted" in flags:
                gone.add(key)
            else:
                entries[key] = Entry(
                    "\\seen" in flags, keyword_of(flags), uid < was.first_new, True
                )
        unlisted = max(last - _STEP, 0)
        later = _State(validity, was.first_new, next_uid, count, modseq, unlisted, was.listed_at)
        after = json.dumps(asdict(later))
        return Changes(entries, gone, after, unlisted > 0) if after != state or uids else None

    def accept(self) -> None:
        """Its state is all in what the watcher keeps."""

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

    def strays(self, sizes: set[int], since: float) -> Iterator[bytes]:
        """A message that is moved takes a new UID, so it is among its folder's last."""
        connection = self.connection
        for path in connection.ordinary_folders():
            try:
                count = connection.open(path)[b"EXISTS"] if path != self.path else 0
                span = f"{max(count - len(sizes) - 50, 1)}:{count}"
                uids = connection.client.search(span)[-_FLAGS_AT_ONCE:] if count else []
                for uid, data in connection.client.fetch(uids, ["RFC822.SIZE"]).items():
                    if is_near(data.get(b"RFC822.SIZE", -99), sizes):
                        yield _body(connection.download(uid, limits.MESSAGE_BYTES)) or b""
            except IMAPClientAbortError:
                raise
            except IMAPClientError:
                continue

    def move(self, key: bytes, target: Folder) -> bool:
        assert isinstance(target, ImapFolder)
        client, uid = self.connection.client, self._uid(key, writable=True)
        try:
            if uid and client.has_capability("MOVE"):
                client.move([uid], target.path)
            elif uid:
                if key not in self._copied:  # a retry must make no second copy
                    client.copy([uid], target.path)
                    self._copied.add(key)
                client.delete_messages([uid])
                if client.has_capability(
                    "UIDPLUS"
                ):  # a plain EXPUNGE would remove others' mail too
                    client.uid_expunge([uid])
        except IMAPClientAbortError:
            raise
        except IMAPClientError as error:
            logs.warning("cannot move; will retry", folder=self.path, uid=uid, reason=error)
            return False
        self._moved_out += bool(uid) and any(map(client.has_capability, ("MOVE", "UIDPLUS")))
        return bool(uid)

    def _uid(self, key: bytes, *, writable: bool = False) -> int:
        """It opens the folder. 0 for a key of an earlier UIDVALIDITY."""
        validity, _, uid = key.partition(b".")
        now = self.connection.open(self.path, writable=writable, may_stay=True)
        return int(uid) if int(validity) == int(now[b"UIDVALIDITY"]) else 0

    def _uids(self, first: int, end: int) -> list[int]:
        step = max(_SEARCHED_AT_ONCE * 10, (end - first) // 100)
        spans = (f"{low}:{min(low + step, end) - 1}" for low in range(first, end, step))
        return [uid for span in spans for uid in self.connection.client.search(["UID", span])]

    def _flags(self, uids: list[int]) -> Iterator[tuple[int, list[str]]]:
        for start in range(0, len(uids), _FLAGS_AT_ONCE):
            some = uids[start : start + _FLAGS_AT_ONCE]
            found = self.connection.client.fetch(some, ["FLAGS"])
            for uid in (uid for uid in some if b"FLAGS" in found.get(uid, ())):
                yield uid, [_text(flag).lower() for flag in found[uid][b"FLAGS"]]

    def _expunged(self, validity: int, count: int, missing: int, known: set[bytes]) -> set[bytes]:
        """From the newest end, where most mail is moved, until all that are missing are found."""
        prefix = b"%d." % validity
        ours = {int(key[len(prefix) :]) for key in known if key.startswith(prefix)}
        for span in _spans(count, first=_WATCHED):
            there = self.connection.client.search(span)
            ours.difference_update(there)
            found = {uid for uid in ours if uid > min(there, default=1 << 32)}
            if len(found) == missing > 0:
                ours = found
                break
        return {prefix + b"%d" % uid for uid in ours}

    def _refused(self, uid: int, reason: object) -> Fetched | None:
        logs.warning("cannot fetch; will retry", folder=self.path, uid=uid, reason=reason)
        return None


def _spans(count: int, first: int = 10 * _SEARCHED_AT_ONCE) -> Iterator[str]:
    """Message numbers, the newest first, in ranges whose answers fit in a line."""
    step = first
    while count > 0:
        yield f"{max(count - step + 1, 1)}:{count}"
        count, step = count - step, min(8 * step, 10 * _SEARCHED_AT_ONCE)


def _body(data: dict[bytes, Any]) -> bytes | None:
    found: bytes | None = data.get(b"BODY[]<0>", data.get(b"BODY[]"))
    return found


def _text(flag: object) -> str:
    return flag.decode("latin-1") if isinstance(flag, bytes) else str(flag)
