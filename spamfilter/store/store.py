"""One data folder: its ledger and models, and the shared ledger that it follows, if any.

With PostgreSQL, lessons are written there and copied into the local SQLite ledger. Everything that
reads uses the local one, so scoring never touches the network.
"""

import math
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress

from spamfilter import errors
from spamfilter.config.owners import SITE
from spamfilter.config.settings import Settings
from spamfilter.models import Model
from spamfilter.store import notes, snapshot
from spamfilter.store.keeping import Models
from spamfilter.store.ledger import Ledger
from spamfilter.store.lessons import CHANGES, Lesson, Outcome
from spamfilter.store.loading import Loader
from spamfilter.store.notes import Note
from spamfilter.store.replay import Replayer
from spamfilter.store.schedule import Committed
from spamfilter.store.sqlite import SqliteDatabase, start_ledger
from spamfilter.system.data_folder import LEDGER_NAME, DataFolder

_COPY_NAME = "ledger-copy.sqlite"  # apart from LEDGER_NAME, which following must never overwrite
_FOLLOWED = "followed"  # its mtime is when the copy was last known to be up to date
_UNREACHABLE = "unreachable"
_FRESH, _RETRY = 1.0, 10.0  # seconds


class Store:
    def __init__(self, settings: Settings, model: Model, *, has_keeper: bool) -> None:
        root, url = settings.data_dir, settings.ledger
        if os.path.exists(root) and not os.path.isdir(root):
            raise errors.ConfigError(f"the data folder {root} is a file; check --data-dir")
        self.folder = DataFolder(root)
        self._database = SqliteDatabase(self.folder, _COPY_NAME if url else LEDGER_NAME)
        self.local = Ledger(self._database)
        pool_cap = settings.max_lessons if settings.pool else 0
        self.is_pooled, self.has_keeper = settings.pool, has_keeper
        self.most_kept = settings.max_lessons  # of each label, or kind of note, for one owner
        self._loader = Loader(self.folder, self.local, model, settings.pool)
        self.replayer = Replayer(self.folder, self.local, self._loader, pool_cap)
        self._models = Models(self.local, self._loader, self.replayer, settings.pool, has_keeper)
        self.model, self.keep_models = self._models.of, self._models.keep
        self.pin_models, self.update_model = self._models.pin, self._models.update
        self.postponed: set[str] = set()  # for schedule.Committed
        self._url = url
        self._shared: Ledger | None = None
        self._max_lessons = settings.max_lessons
        self._closed = threading.Event()
        self._follower: threading.Thread | None = None

    @property
    def ledger(self) -> Ledger:
        """The ledger that lessons are written to."""
        if self._url and self._shared is None:
            from spamfilter.store.postgresql import PostgresqlDatabase  # an extra

            self._shared = Ledger(PostgresqlDatabase(self._url))
        return self._shared or self.local

    @contextmanager
    def without_waiting(self) -> Iterator[bool]:
        """Yield whether this thread can score now without waiting for a lock. It then stays so."""
        locks = self._loader.lock, self._database.reading_lock
        held = [lock for lock in locks if lock.acquire(blocking=False)]
        try:
            yield len(held) == len(locks) and self._database.can_read_now()
        finally:
            for lock in held:
                lock.release()

    def record(self, lessons: Iterable[Lesson]) -> list[Outcome]:
        outcomes = self.ledger.record(lessons)
        if any(outcome in (*CHANGES, "refreshed") for outcome in outcomes):
            with suppress(errors.TemporaryError):  # the lessons are safe, and will be copied later
                self.follow()
        return outcomes

    def note(self, some: Iterable[Note], *, if_later: bool = False) -> int:
        changed = notes.write(self.ledger, some, if_later=if_later)
        with suppress(errors.TemporaryError):
            self.follow()
        return changed

    def follow(self, seconds: float = math.inf) -> None:
        """Copy the shared ledger. When the time is up it stops, and resumes on the next call."""
        deadline = time.monotonic() + seconds
        while self._url and time.monotonic() < deadline:
            from spamfilter.store import copying

            is_level, owners = copying.mirror_step(self.ledger, self.local)
            with suppress(OSError):
                for owner in owners - {SITE}:
                    self.replayer.discard(owner)
                if is_level:
                    os.utime(self.folder.create(_FOLLOWED))
            if is_level:
                return

    def catch_up(self, seconds: float = math.inf) -> None:
        """Follow the shared ledger, unless a daemon just did or it was down a moment ago."""
        if self.lag() > _FRESH and self._age_of(_UNREACHABLE) > _RETRY:
            try:
                self.follow(seconds)
            except errors.TemporaryError:
                with suppress(OSError):
                    os.utime(self.folder.create(_UNREACHABLE))

    def keep_following(self) -> None:
        """For a long-lived program with no keeper. Scoring still never waits for the network."""

        def run() -> None:
            while not self._closed.wait(_FRESH / 2):
                with suppress(errors.SpamfilterError):
                    self.follow()

        if self._url:
            self.catch_up()
            self._follower = threading.Thread(target=run, daemon=True)
            self._follower.start()

    def lag(self) -> float:
        """Seconds since this host was last known to be up to date with the shared ledger."""
        return self._age_of(_FOLLOWED) if self._url else 0.0

    def apply(self, changes: Committed, *, more_to_come: bool = False) -> None:
        """Update the models that these changes bear on."""
        pool = SITE if self.is_pooled else None
        for owner, largest in changes.due(pool, more_to_come=more_to_come):
            replay = largest == math.inf or (largest > 0 and self._size_of(owner) <= largest)
            if changes.is_bulk(owner) and not replay:
                self._keep_to_cap(owner, slack=0)
            with suppress(OSError):  # a snapshot is only a cache
                self.update(owner, replay=replay)

    def update(self, owner: str, *, replay: bool = False, wait: bool = False) -> None:
        """Keep to the cap on lessons, and write a snapshot if one is due."""
        # Counting takes time in proportion to the ledger, so single lessons do it only seldom.
        if replay or wait or self.local.head().mark.position % 64 == 0:
            self._keep_to_cap(owner, slack=0 if replay or wait else self._max_lessons // 50)
        self._models.update(owner, replay=replay, wait=wait)

    def rebuild(self, owner: str) -> None:
        self.follow()
        if owner != SITE:
            return self.update(owner, replay=True)
        self._keep_to_cap(SITE, slack=0)
        return self.replayer.rebuild_site()

    def verify(self) -> list[str]:
        """Raises if the ledger is damaged. Returns the damaged snapshots, which it removes."""
        self._database.verify()
        return snapshot.remove_damaged(self.folder)

    def erase(self, owner: str) -> tuple[int, int]:
        """Returns the number of lessons, and of notes."""
        counts = self.ledger.erase(owner)
        self.follow()
        self.replayer.discard(owner)
        self._database.flush()
        if self.is_pooled:
            with suppress(OSError):
                self.update(SITE, wait=True)
        return counts

    def backup(self, path: str) -> None:
        """Write a SQLite ledger that holds every lesson as of one moment."""
        from spamfilter.store import copying

        if os.path.lexists(path):
            raise errors.UsageError(f"{path} exists; choose another name, or remove it first")
        if not self.ledger.head().mark.id:
            raise errors.InputError(f"there is no store in {self.folder.root}; see --data-dir")
        target = DataFolder(os.path.dirname(os.path.abspath(path)))
        with target.draft(os.path.basename(path), replace=False) as draft:
            os.chmod(draft, 0o600)
            start_ledger(draft)
            with closing(SqliteDatabase(target, os.path.basename(draft))) as database:
                copying.replace(self.ledger, Ledger(database))

    def restore(self, path: str, *, force: bool) -> str | None:
        """Returns where a damaged ledger was put."""
        from spamfilter.store import copying, restoring  # `check` imports no more than it needs

        with restoring.checked_backup(path, self._database) as backup:
            set_aside = restoring.set_aside_if_damaged(self._database)
            if not force and (self.ledger.counts() or notes.exist(self.ledger)):
                raise errors.UsageError("the store has lessons; add --force to replace them")
            copying.replace(backup, self.ledger)
        self.follow()
        self.replayer.discard(None)
        with suppress(OSError):
            self.update(SITE, wait=True)
        return set_aside

    def close(self) -> None:
        self._closed.set()
        if self._follower:
            self._follower.join()
        self._closed.clear()
        self._loader.unload()
        self.disconnect()

    def disconnect(self) -> None:
        self._database.close()
        if self._shared:
            self._shared.database.close()

    def _size_of(self, owner: str) -> int:
        counts = self.local.counts(None if self.is_pooled and owner == SITE else owner)
        return sum(sum(by_label.values()) for by_label in counts.values())

    def _age_of(self, name: str) -> float:
        try:
            return time.time() - os.path.getmtime(self.folder.path(name))
        except OSError:
            return float("inf")

    def _keep_to_cap(self, owner: str, slack: int) -> None:
        for label, count in next(iter(self.local.counts(owner).values()), {}).items():
            if count > self._max_lessons + slack:
                with suppress(errors.TemporaryError):
                    self.ledger.drop_oldest(owner, label, self._max_lessons)
                    self.ledger.drop_oldest(owner, None, self._max_lessons)
                    self.follow()
