"""Copying one ledger to another: to follow PostgreSQL, to back up, and to restore."""

import os

from spamfilter.store import notes
from spamfilter.store.ledger import Head, Ledger, head_of, put, rows_after, set_head
from spamfilter.store.migrations import Query

_TABLES = ("spamfilter_lessons", "spamfilter_notes")
_STEP = 2_000  # lessons


def mirror_step(source: Ledger, copy: Ledger) -> tuple[bool, set[str]]:
    """Copy one batch of rows from `source` to `copy`, keeping their positions, in one commit.

    Returns whether `copy` is now up to date, and the owners whose rows were deleted.
    """
    owners: set[str] = set()
    with source.database.reading() as theirs:
        if head_of(theirs) == copy.head():
            return True, owners
    # Lock the copy first, so that no other process can advance it past the state that we read.
    with copy.database.writing() as ours, source.database.reading() as theirs:
        head, here = head_of(theirs), head_of(ours).mark
        after = here.position if here.leads_to(head.mark) else 0
        for table in _TABLES:
            if not after:
                ours(f"DELETE FROM {table}")
            elif here.epoch != head.mark.epoch:
                select = f"SELECT position, owner FROM {table}"
                for position, owner in set(ours(select)) - set(theirs(select)):
                    ours(f"DELETE FROM {table} WHERE position = ?", position)
                    owners.add(owner)
        select = "SELECT position FROM spamfilter_lessons WHERE position > ? ORDER BY position"
        ((last,),) = theirs(f"{select} LIMIT 1 OFFSET {_STEP}", after) or [(head.mark.position,)]
        _copy(theirs, ours, after, last)
        set_head(ours, head._replace(mark=head.mark._replace(position=last)))
    return last == head.mark.position, owners


def replace(source: Ledger, target: Ledger) -> None:
    """Give `target` the lessons of `source`, and a new id so that old snapshots are rebuilt."""
    with target.database.writing() as ours, source.database.reading() as theirs:
        for table in _TABLES:
            ours(f"DELETE FROM {table}")
        mark, began, secret = head_of(theirs)
        _copy(theirs, ours, 0, mark.position)
        mark = mark._replace(id=os.urandom(8).hex())
        set_head(ours, Head(mark, began, secret or head_of(ours).secret))


def _copy(theirs: Query, ours: Query, after: int, last: int) -> None:
    for row in rows_after(theirs, after, last):
        put(ours, row)
    notes.copy(theirs, ours, after, last)
