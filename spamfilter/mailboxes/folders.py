"""What the watcher and the sorter need of a folder, in a maildir or on an IMAP server."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, Protocol

from spamfilter.config.owners import Owner

# A folder's role is the label that it teaches, or one of these, which are not valid labels.
INBOX, SENT, UNSURE, ELSEWHERE = "", " sent", " unsure", " elsewhere"
READERS = "junk"  # the keyword as Thunderbird spells it, which its own filter sets too


class Flags(NamedTuple):
    is_read: bool
    keyword: str = ""  # "spam", READERS or "ham"
    is_old: bool = False  # it was already there when the folder was first listed
    is_delivered: bool = False  # a program may have delivered it straight to this folder


class FolderChanges(NamedTuple):
    entries: dict[bytes, Flags]  # new or altered, the newest first
    gone: set[bytes]
    state: str  # pass this to the next call of `changes`, even after a restart
    has_more: bool = False


class Fetched(NamedTuple):
    raw: bytes
    size: int
    stored: float  # the time that the mailbox records for the message
    moved: float | None = None  # when it was put here or marked, if that is known
    is_synced: bool = False  # if so, `stored` may only be the time of the sync


class Folder(Protocol):
    name: bytes
    owner: Owner
    role: str
    is_local: bool  # if so, fetching is cheap enough for old, unread inbox mail too

    def changes(self, state: str, known: Callable[[], set[bytes]]) -> FolderChanges | None:
        """What changed, or None if nothing did or the folder is down. Repeats until `accept`."""

    def accept(self) -> None: ...

    def fetch(self, key: bytes, *, is_urgent: bool = False) -> Fetched | None:
        """The message, or None if it is gone or unreadable. Urgent fetches ignore the budget."""

    def size_of(self, key: bytes) -> int | None:
        """The message's current size, or None in a folder where messages cannot grow."""

    def is_beside(self, name: bytes, role: str) -> bool:
        """Whether the named folder is in the same account or maildir as this one."""

    def strays(self, sizes: set[int], since: float, watched: Collection[bytes]) -> Iterator[bytes]:
        """Messages of about these sizes that came to the mailbox's other folders, except Trash."""

    def move(self, key: bytes, target: "Folder", *, is_copied: bool) -> bool | None:
        """Whether the move worked. None means copied but not removed: retry with `is_copied`."""


def keyword_of(keywords: list[str]) -> str:
    marks = {keyword.lower() for keyword in keywords}
    junk = "spam" if "$junk" in marks else READERS if "junk" in marks else ""
    is_not = any(mark.lstrip("$") in ("nonjunk", "notjunk") for mark in marks)
    return "" if bool(junk) == is_not else junk or "ham"


def is_near(size: int, sizes: set[int]) -> bool:
    """Whether `size` is close to one of `sizes`. A sync program may add a header of its own."""
    return not sizes.isdisjoint(range(size - 40, size + 41))
