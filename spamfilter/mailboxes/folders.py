"""What the watcher and the sorter need of a folder, in a maildir or on an IMAP server."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, Protocol

from spamfilter.users.owners import Owner

# A folder's role is its label, or one of these, which no label can be.
INBOX, SENT, UNSURE, ELSEWHERE = "", " sent", " unsure", " elsewhere"
READERS = "junk"  # the keyword as Thunderbird spells it, which its own filter sets too


class Entry(NamedTuple):
    is_read: bool
    keyword: str = ""  # "spam", READERS or "ham"
    is_old: bool = False  # it was there before we first looked
    is_delivered: bool = False  # if it is new to us, a program may have put it straight here


class Changes(NamedTuple):
    entries: dict[bytes, Entry]  # new or altered, the newest first
    gone: set[bytes]
    state: str  # to be given back next time, also after a restart
    has_more: bool = False


class Fetched(NamedTuple):
    raw: bytes
    size: int
    stored: float  # the mailbox's time for it
    moved: float | None = None  # when it was put here or marked, if that is known
    is_synced: bool = False  # `stored` may only be when it was copied


class Folder(Protocol):
    name: bytes
    owner: Owner
    role: str
    reads_unread: bool  # whether old, unread inbox mail is worth fetching

    def changes(self, state: str, known: Callable[[], set[bytes]]) -> Changes | None:
        """None if nothing changed, or it cannot be reached. They come again until `accept`."""

    def accept(self) -> None: ...

    def fetch(self, key: bytes, *, is_urgent: bool = False) -> Fetched | None:
        """None if it has gone, or cannot be read just now. What is urgent has no budget."""

    def size_of(self, key: bytes) -> int | None:
        """None where a message cannot grow."""

    def is_beside(self, name: bytes, role: str) -> bool:
        """Whether that folder is in the same account or maildir."""

    def strays(self, sizes: set[int], since: float, watched: Collection[bytes]) -> Iterator[bytes]:
        """Mail of about these sizes that came to the mailbox's other folders, but for Trash."""

    def move(self, key: bytes, target: "Folder", *, is_copied: bool) -> bool | None:
        """None if it is half done: then `is_copied`, the next time."""


def keyword_of(keywords: list[str]) -> str:
    marks = {keyword.lower() for keyword in keywords}
    junk = "spam" if "$junk" in marks else READERS * ("junk" in marks)
    is_not = any(mark.lstrip("$") in ("nonjunk", "notjunk") for mark in marks)
    return "" if bool(junk) == is_not else junk or "ham"


def is_near(size: int, sizes: set[int]) -> bool:
    """A program that syncs mail may add a header of its own."""
    return not sizes.isdisjoint(range(size - 40, size + 41))
