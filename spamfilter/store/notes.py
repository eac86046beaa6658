"""What the ledger holds beside lessons: rules, correspondents, thresholds, links and the like.

A note is a value under a key, `KIND:NAME`, for one owner. Notes take their positions from the same
counter as lessons, so whatever copies a ledger copies them in step. A value of None is a removal.
"""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

from spamfilter.store.ledger import Ledger, head_of
from spamfilter.store.migrations import Query

_SELECT = "SELECT owner, key, value, time FROM spamfilter_notes"
_SOME = "SELECT 1 FROM spamfilter_notes WHERE value IS NOT NULL"
_OF_A_KIND = f"{_SOME} AND key >= ? AND key < ?"
_MOST_KEYS = 500  # keys in one query
_PUT = (
    "INSERT INTO spamfilter_notes VALUES (?, ?, ?, ?, ?) ON CONFLICT (key, owner) DO UPDATE"
    " SET position = excluded.position, value = excluded.value, time = excluded.time"
)


class Note(NamedTuple):
    owner: str
    key: str
    value: str | None
    time: float


def erasure_key(owner: str) -> str:
    """The key of the site's note of when a user was erased. It holds only a hash of the name."""
    return "erased:" + sha256(owner.encode()).hexdigest()


def write(ledger: Ledger, notes: Iterable[Note], *, if_later: bool = False) -> int:
    """Returns how many values changed."""
    changed = 0
    with ledger.database.writing() as query:
        position = head_of(query).mark.position
        for note in notes:
            found = query(f"{_SELECT} WHERE key = ? AND owner = ?", note.key, note.owner)
            before = Note(*found[0]) if found else note._replace(value=None, time=-1)
            if note.time > before.time if if_later else note.value != before.value:
                changed += note.value != before.value
                position += 1
                query(_PUT, position, *note)
        query("UPDATE spamfilter_ledger SET position = ?", position)
    return changed


def find(ledger: Ledger, owners: Sequence[str], keys: Sequence[str]) -> list[Note]:
    """`owners` is the site, or a user and then the site."""
    found = []
    for some in (keys[start : start + _MOST_KEYS] for start in range(0, len(keys), _MOST_KEYS)):
        where = f"key IN ({','.join('?' * len(some))}) AND owner IN (?, ?) AND value IS NOT NULL"
        found += ledger.database.read(f"{_SELECT} WHERE {where}", *some, owners[0], owners[-1])
    return [Note(*row) for row in found]


def starting(ledger: Ledger, prefix: str, owner: str | None = None) -> list[Note]:
    """The notes whose keys start with `prefix`. This relies on a local ledger's byte order."""
    where = "key >= ? AND key < ? AND value IS NOT NULL AND owner = coalesce(?, owner)"
    values = prefix, prefix + "\U0010ffff", owner
    return [Note(*row) for row in ledger.database.read(f"{_SELECT} WHERE {where}", *values)]


def exist(ledger: Ledger) -> bool:
    """Whether there are any notes that a person would miss."""
    return bool(ledger.database.read(f"{_SOME} AND key NOT LIKE 'meaning:%' LIMIT 1"))


def kinds(ledger: Ledger, wanted: Sequence[str]) -> set[str]:
    """Which of the `wanted` kinds have at least one note, of any owner."""
    select = "SELECT " + ", ".join([f"EXISTS ({_OF_A_KIND})"] * len(wanted))
    rows = ledger.database.read(select, *(f"{x}{end}" for x in wanted for end in ":;"))
    return {kind for row in rows for kind, is_there in zip(wanted, row, strict=True) if is_there}


def exist_for(ledger: Ledger, owners: Sequence[str], kind: str) -> bool:
    select = f"{_OF_A_KIND} AND owner IN (?, ?) LIMIT 1"
    return bool(ledger.database.read(select, f"{kind}:", f"{kind};", owners[0], owners[-1]))


def drop_oldest(ledger: Ledger, owner: str, kind: str, keep: int) -> None:
    mine = "FROM spamfilter_notes WHERE owner = ? AND key LIKE ?"
    newest = f"SELECT position {mine} ORDER BY time DESC, position DESC LIMIT ?"
    values = owner, f"{kind}:%"
    ledger.delete(f"{mine} AND position NOT IN ({newest})", *values, *values, keep)


def copy(theirs: Query, ours: Query, after: int, last: int) -> None:
    select = "SELECT * FROM spamfilter_notes WHERE position > ? AND position <= ? ORDER BY position"
    for row in theirs(select, after, last):
        ours(_PUT, *row)
