"""Copying one ledger to another: to follow PostgreSQL, to back up, and to restore."""

import os

from spamfilter.store.ledger import Head, Ledger, head_of, put, rows_after, set_head


def mirror(source: Ledger, copy: Ledger) -> set[str]:
    """Bring `copy` to the very state of `source`, positions and all, reading only what changed.

    Returns the owners whose rows were deleted.
    """
    owners: set[str] = set()
    with source.database.reading() as theirs:
        if head_of(theirs) == copy.head():
            return owners
    # The copy is locked first, so that no other follower can take it past the moment that we read.
    with copy.database.writing() as ours, source.database.reading() as theirs:
        there, here = head_of(theirs).mark, head_of(ours).mark
        after = here.position
        if not here.leads_to(there):
            ours("DELETE FROM spamfilter_lessons")
            after = 0
        elif here.epoch != there.epoch:
            select = "SELECT position, owner FROM spamfilter_lessons"
            for position, owner in set(ours(select)) - set(theirs(select)):
                ours("DELETE FROM spamfilter_lessons WHERE position = ?", position)
                owners.add(owner)
        for row in rows_after(theirs, after):
            put(ours, row)
        set_head(ours, head_of(theirs))
    return owners


def replace(source: Ledger, target: Ledger) -> None:
    """Give `target` the lessons of `source`, and a new id, so that no snapshot is taken for its."""
    with target.database.writing() as ours, source.database.reading() as theirs:
        ours("DELETE FROM spamfilter_lessons")
        for row in rows_after(theirs, 0):
            put(ours, row)
        mark, began, secret = head_of(theirs)
        mark = mark._replace(id=os.urandom(8).hex())
        set_head(ours, Head(mark, began, secret or head_of(ours).secret))
