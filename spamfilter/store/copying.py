"""Copying one ledger to another: to follow PostgreSQL, to back up, and to restore."""

import os

from spamfilter.store.ledger import Ledger, head_of, put, rows_after


def mirror(source: Ledger, copy: Ledger) -> None:
    """Bring `copy` to the very state of `source`, positions and all, reading only what changed."""
    with source.database.reading() as theirs:
        if head_of(theirs) == copy.head():
            return
    # The copy is locked first, so that no other follower can take it past the moment that we read.
    with copy.database.writing() as ours, source.database.reading() as theirs:
        there, here = head_of(theirs), head_of(ours)
        after = here.position
        if here.id != there.id or here.position > there.position:
            ours("DELETE FROM spamfilter_lessons")
            after = 0
        elif here.epoch != there.epoch:
            select = "SELECT position FROM spamfilter_lessons"
            for (position,) in set(ours(select)) - set(theirs(select)):
                ours("DELETE FROM spamfilter_lessons WHERE position = ?", position)
        for row in rows_after(theirs, after):
            put(ours, row)
        ours("UPDATE spamfilter_ledger SET id = ?, position = ?, epoch = ?", *there)


def replace(source: Ledger, target: Ledger) -> None:
    """Give `target` the lessons of `source`, and a new id, so that no snapshot is taken for its."""
    with target.database.writing() as ours, source.database.reading() as theirs:
        ours("DELETE FROM spamfilter_lessons")
        for row in rows_after(theirs, 0):
            put(ours, row)
        position = head_of(theirs).position
        ours("UPDATE spamfilter_ledger SET id = ?, position = ?", os.urandom(8).hex(), position)
