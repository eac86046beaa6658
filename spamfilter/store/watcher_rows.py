"""The rows of the watcher's database (watcher_database.py)."""

from enum import StrEnum, auto
from typing import NamedTuple

from spamfilter.config.owners import Owner

UNREAD, NO_LIFE = 0, -1  # stand-ins for a delivery id; NO_LIFE is sent mail, or not mail


class ReadingState(StrEnum):
    """Whether the watcher has to read a copy."""

    IDLE = auto()
    QUEUED = auto()
    POSTPONED = auto()  # it could not be fetched, and is queued again at `retry_at`


class Presence(StrEnum):
    """Whether a delivery is where it was last put. sorting/life.py has the table."""

    IN_PLACE = auto()
    HALF_MOVED = auto()  # it has a copy elsewhere, which is a move only once the original goes
    MISSING = auto()  # a copy has gone, and where it went matters, so it is to be searched for
    AWAITED = auto()  # it was not found, and is searched for once more: a sync may delete first
    GONE = auto()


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
    retry_at: float | None = None
    delivery: int = UNREAD
    size: int = 0
    stay_began: float | None = None  # if it may yet be learned for staying
    grows_until: float | None = None  # if its file may still be being written
    reading: str = ReadingState.IDLE

    @property
    def place(self) -> tuple[bytes, bytes]:
        return self.folder, self.key


class Delivery(NamedTuple):
    """A message in one mailbox, whichever of its folders it is in."""

    id: int
    owner: Owner
    identity: bytes
    receipt: float | None  # `Mail.receipt`. Older rows have none, which matches any.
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
    left_at: float | None = None  # when a copy last went
    presence: str = Presence.IN_PLACE
    findings: str = ""  # of the look-ups when we sorted it, since such mail gets no stamp

    @property
    def has_left(self) -> bool:
        return self.presence not in (Presence.IN_PLACE, Presence.HALF_MOVED)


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
