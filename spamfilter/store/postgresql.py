"""A ledger in PostgreSQL, for hosts that share one. No message from here holds the password."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from spamfilter.errors import ConfigError, TemporaryError
from spamfilter.store import migrations
from spamfilter.store.migrations import POSTGRESQL, Query, format_of

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise ConfigError("a PostgreSQL ledger needs psycopg: pip install 'psycopg[binary]'") from None

_PATIENCE = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10}
_MIGRATION_LOCK = 0x7370616D


class PostgresqlDatabase:
    def __init__(self, url: str) -> None:
        try:
            self._options: dict[str, Any] = {**_PATIENCE, **conninfo_to_dict(url)}
        except (psycopg.Error, ValueError):  # their text would quote the URL
            self._options = {}
        # A bare "@" or "/" in a password spills the rest of it into the host, port or database.
        host, port, database = (str(self._options.get(k, "")) for k in ("host", "port", "dbname"))
        if not self._options or "@" in host + database or port.strip("0123456789,"):
            example = "postgresql://USER:PASSWORD@HOST/DATABASE"
            raise ConfigError(f"ledger must be like {example}, with any @ / or % percent-encoded")
        self.name = f"postgresql://{host}{':' if port else ''}{port}/{database}"
        self._connection: psycopg.Connection[Any] | None = None
        self._lock = threading.RLock()

    def read(self, sql: str, *values: object) -> list[Any]:
        with self.reading() as query:
            return query(sql, *values)

    @contextmanager
    def reading(self) -> Iterator[Query]:
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"):
            format_of(self._query, self.name)
            yield self._query

    @contextmanager
    def writing(self) -> Iterator[Query]:
        with self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED"):
            self._query("SET LOCAL lock_timeout = '60s'")
            format_of(self._query, self.name, "FOR UPDATE")
            yield self._query

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._lock:
            try:
                try:
                    self._query(begin)
                except psycopg.OperationalError:  # not yet connected, or the server was restarted
                    self._connect()
                    self._query(begin)
                yield
                self._query("COMMIT")
            except BaseException as error:
                self.close()
                if not isinstance(error, psycopg.Error):
                    raise
                cause = str(error).partition("\n")[0]
                remedy = "check the server and the `ledger` setting, then try again"
                raise TemporaryError(f"cannot use {self.name}: {cause}; {remedy}") from None

    def _connect(self) -> None:
        self.close()
        self._connection = psycopg.connect(autocommit=True, **self._options)
        if self._format() < migrations.FORMAT:
            with self._connection.transaction():
                self._query("SET LOCAL lock_timeout = '60s'")
                self._query("SELECT pg_advisory_xact_lock(?)", _MIGRATION_LOCK)
                if found := self._format():
                    self._query("LOCK spamfilter_ledger")
                    migrations.migrate(self._query, POSTGRESQL, found)
                else:
                    migrations.create(self._query, POSTGRESQL)

    def _format(self) -> int:
        """The ledger's format; 0 with no tables. `to_regclass` misses tables made since BEGIN."""
        exists = "SELECT 1 FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)"
        return format_of(self._query, self.name) if self._query(exists, "spamfilter_ledger") else 0

    def _query(self, sql: str, *values: object) -> list[Any]:
        if self._connection is None:
            raise psycopg.OperationalError("not connected")
        cursor = self._connection.execute(sql.replace("?", "%s").encode(), values or None)
        return cursor.fetchall() if cursor.description else []
