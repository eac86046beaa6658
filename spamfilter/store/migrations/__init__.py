"""Every format of the ledger, as what it adds to the one before. Released ones never change.

A new ledger is made by taking every step. Steps only add, and rewrite no lesson, which makes them
quick at any size. history.py and watcher.py have the steps of the two files beside the ledger.
"""

import os
from typing import Any, NamedTuple, Protocol

from spamfilter.errors import StoreError


class Query(Protocol):
    def __call__(self, sql: str, *values: object) -> list[Any]: ...


class Dialect(NamedTuple):
    key: str
    bytes: str


SQLITE, POSTGRESQL = Dialect("INTEGER", "BLOB"), Dialect("BIGINT", "BYTEA")

_FORMAT_1 = """
CREATE TABLE spamfilter_ledger (
    format INTEGER NOT NULL, id TEXT NOT NULL, position BIGINT NOT NULL, epoch BIGINT NOT NULL);
CREATE TABLE spamfilter_lessons (
    position {key} PRIMARY KEY, revises INTEGER NOT NULL,
    owner TEXT NOT NULL, identity {bytes} NOT NULL, label TEXT, arrival DOUBLE PRECISION,
    origin TEXT NOT NULL, decided DOUBLE PRECISION NOT NULL, corrects INTEGER NOT NULL,
    recipe INTEGER NOT NULL, features {bytes} NOT NULL, UNIQUE (owner, identity));
CREATE INDEX spamfilter_tail ON spamfilter_lessons (owner, position, revises, label, arrival);
CREATE INDEX spamfilter_corrections ON spamfilter_lessons (decided) WHERE corrects = 1
"""
_FORMAT_2 = """
ALTER TABLE spamfilter_ledger ADD began INTEGER;
ALTER TABLE spamfilter_ledger ADD secret TEXT;
UPDATE spamfilter_ledger SET secret = '{secret}';
ALTER TABLE spamfilter_lessons ADD taught DOUBLE PRECISION;
ALTER TABLE spamfilter_lessons ADD meaning TEXT;
ALTER TABLE spamfilter_lessons ADD sender TEXT;
ALTER TABLE spamfilter_lessons ADD name TEXT;
ALTER TABLE spamfilter_lessons ADD checks TEXT;
CREATE TABLE spamfilter_notes (
    position {key} PRIMARY KEY, owner TEXT NOT NULL, key TEXT NOT NULL, value TEXT,
    time DOUBLE PRECISION NOT NULL, UNIQUE (key, owner));
CREATE INDEX spamfilter_senders ON spamfilter_lessons
    (sender, owner, decided, label, checks) WHERE sender > '';
CREATE INDEX spamfilter_names ON spamfilter_lessons (name, owner, label, sender) WHERE name > ''
"""
_STEPS = [_FORMAT_1, _FORMAT_2]
FORMAT = len(_STEPS)


def format_of(query: Query, name: str, lock: str = "") -> int:
    found = query(f"SELECT format FROM spamfilter_ledger {lock}")
    if found and found[0][0] > FORMAT:
        problem = f"is from a newer release (format {found[0][0]}; this one reads {FORMAT})"
        raise StoreError(f"the ledger {name} {problem}; upgrade spamfilter")
    return int(found[0][0]) if found else 0


def create(query: Query, dialect: Dialect) -> None:
    _run(query, _FORMAT_1, dialect)
    query("INSERT INTO spamfilter_ledger VALUES (1, ?, 0, 0)", os.urandom(8).hex())
    migrate(query, dialect, 1)
    query("UPDATE spamfilter_ledger SET began = format")


def migrate(query: Query, dialect: Dialect, found: int, secret: str | None = None) -> None:
    """The caller has begun a transaction, and read `found` under the writers' lock.

    `secret` is for a ledger that has no key to sign stamps with yet. By default one is drawn.
    """
    secret = os.urandom(32).hex() if secret is None else secret
    for step in _STEPS[found:]:
        _run(query, step, dialect, secret)
    query("UPDATE spamfilter_ledger SET format = ?", FORMAT)


def _run(query: Query, script: str, dialect: Dialect, secret: str = "") -> None:
    for statement in script.format(**dialect._asdict(), secret=secret).split(";"):
        query(statement)
