"""Every format of the ledger, as what it adds to the one before. Released ones never change.

A new ledger is made by taking every step, so it cannot differ from a migrated one. Steps only add,
and rewrite no row. That makes them quick at any size, and lets a ledger that cannot be written,
such as a backup, be read through a temporary overlay.
"""

import os
from typing import Any, NamedTuple, Protocol

from spamfilter.errors import StoreError


class Query(Protocol):
    def __call__(self, sql: str, *values: object) -> list[Any]: ...


class Dialect(NamedTuple):
    key: str
    bytes: str
    guard: tuple[str, ...]  # format 1 checks the format only as it connects; this stops its writes


class _Step(NamedTuple):
    columns: dict[str, dict[str, str]]  # by table; NULL in the rows that are there
    tables: str
    indexes: str


_REFUSAL = "the ledger is from a newer release, so upgrade spamfilter on this host"
_GUARD = "CREATE TRIGGER spamfilter_guard BEFORE INSERT ON spamfilter_lessons FOR EACH ROW"
_GUARD += " WHEN (NEW.taught IS NULL)"
SQLITE = Dialect("INTEGER", "BLOB", (f"{_GUARD} BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END",))
POSTGRESQL = Dialect(
    "BIGINT",
    "BYTEA",
    (
        "CREATE OR REPLACE FUNCTION spamfilter_guard() RETURNS trigger LANGUAGE plpgsql"
        f" AS $$ BEGIN RAISE '{_REFUSAL}'; END $$",
        f"{_GUARD} EXECUTE FUNCTION spamfilter_guard()",
    ),
)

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
_STEPS = {
    2: _Step(
        {
            "spamfilter_ledger": {"began": "INTEGER", "secret": "TEXT"},
            "spamfilter_lessons": {"taught": "DOUBLE PRECISION"}
            | dict.fromkeys(("meaning", "sender", "name", "checks"), "TEXT"),
        },
        """CREATE TABLE spamfilter_notes (
            position {key} PRIMARY KEY, owner TEXT NOT NULL, key TEXT NOT NULL, value TEXT,
            time DOUBLE PRECISION NOT NULL, UNIQUE (key, owner))""",
        """CREATE INDEX spamfilter_senders ON spamfilter_lessons
            (sender, owner, decided, label, checks) WHERE sender > '';
        CREATE INDEX spamfilter_names ON spamfilter_lessons
            (name, owner, label, sender) WHERE name > '' """,
    ),
}
FORMAT = max(_STEPS)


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


def migrate(query: Query, dialect: Dialect, found: int) -> None:
    """The caller has begun a transaction, and read `found` under the writers' lock."""
    for number in range(found + 1, FORMAT + 1):
        for table, columns in _STEPS[number].columns.items():
            for column, kind in columns.items():
                query(f"ALTER TABLE {table} ADD COLUMN {column} {kind}")
        _run(query, f"{_STEPS[number].tables};{_STEPS[number].indexes}", dialect)
        query("UPDATE spamfilter_ledger SET format = ?", number)
        if number == 2:
            query("UPDATE spamfilter_ledger SET secret = ?", os.urandom(32).hex())
            for statement in dialect.guard:
                query(statement)


def overlay(query: Query, found: int) -> None:
    """Make an older SQLite ledger read as a new one, on this connection alone."""
    missing: dict[str, str] = {}
    query("PRAGMA temp_store = MEMORY")
    for number in range(found + 1, FORMAT + 1):
        _run(query, _STEPS[number].tables.replace("CREATE TABLE", "CREATE TEMP TABLE"), SQLITE)
        for table, columns in _STEPS[number].columns.items():
            missing[table] = missing.get(table, "") + "".join(f", NULL AS {c}" for c in columns)
    for table, nulls in missing.items():
        query(f"CREATE TEMP VIEW {table} AS SELECT *{nulls} FROM main.{table}")


def _run(query: Query, script: str, dialect: Dialect) -> None:
    for statement in filter(str.strip, script.format(**dialect._asdict()).split(";")):
        query(statement)
