"""The rows of the watcher's database (watcher_database.py)."""

from typing import NamedTuple

from spamfilter.config.owners import Owner

UNREAD, NO_LIFE = 0, -1  # stand-ins for a delivery id; NO_LIFE is sent mail, or not mail


class Copy(NamedTuple):
    """One copy of a message in one folder: a maildir file, or an IMAP UID."""

    folder: bytes
    key: bytes
    look: int  # the number of the look that found it
    rank: int  # its place in the order of reading
    is_old: bool  # it was there before we first looked
    is_delivered: bool  # a program may have put it straight here
    is_read: bool
    keyword: str | None  # its last junk keyword; format 1 kept none
    moved: float  # when it came here, as near as is known
    due: float  # when it is due to be read, or 0
    delivery: int = UNREAD
    size: int = 0
    staying: float = 0  # when its stay began, if it may yet be learned for staying
    growing: float = 0  # until when its file may still be being written


class Delivery(NamedTuple):
    """A message in one mailbox, whichever of its folders it is in."""

    id: int
    owner: Owner
    identity: bytes
    receipt: float | None  # one of `Mail.receipts`. Format 1 kept none.
    arrival: float  # the time from which `settle_days` is counted
    stored: float  # the mailbox's own time for it
    size: int
    state: str
    owed: str  # the action that is not yet carried out
    folder: bytes  # the folder where it was last put
    role: str  # that folder's role
    look: int  # the look at which it was put there
    label: str = ""  # the label that a folder of good mail gave it
    decided: float = 0  # when it came to its state
    is_touched: bool = False  # it has been read, or has had a keyword
    recipe: str = ""  # the feature recipe of its lesson
    departed: float = 0  # when a copy last went
    sought: float = 0  # when to search for where it went


class Whereabouts(NamedTuple):
    """Where a delivery was at the last look."""

    owner: Owner
    folder: bytes
    key: bytes | None
    role: str
    is_there: bool  # False if it has left that folder, and is in no watched one


class Tally(NamedTuple):
    state: str | None  # None for a copy that has not been fetched
    is_read: bool
    keyword: str | None
    copies: int
