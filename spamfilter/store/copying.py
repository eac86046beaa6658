"""Copying one ledger to another: to follow PostgreSQL, to back up, and to restore."""

import os

from spamfilter.store.ledger import Ledger, head_of, put, rows_after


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
        there, here = head_of(theirs), head_of(ours)
        after = here.position
        if here.id != there.id or here.position > there.position:
            ours("DELETE FROM spamfilter_lessons")
            after = 0
        elif here.epoch != there.epoch:
            select = "SELECT position, owner FROM spamfilter_lessons"
            for position, owner in set(ours(select)) - set(theirs(select)):
                ours("DELETE FROM spamfilter_lessons WHERE position = ?", position)
                owners.add(owner)
        for row in rows_after(theirs, after):
            put(ours, row)
        ours("UPDATE spamfilter_ledger SET id = ?, position = ?, epoch = ?", *there)
    return owners


def replace(source: Ledger, target: Ledger) -> None:
    """Give `target` the lessons of `source`, and a new id, so that no snapshot is taken for its."""
    with target.database.writing() as ours, source.database.reading() as theirs:
        ours("DELETE FROM spamfilter_lessons")
        for row in rows_after(theirs, 0):
            put(ours, row)
        position = head_of(theirs).position
        ours("UPDATE spamfilter_ledger SET id = ?, position = ?", os.urandom(8).hex(), position)
