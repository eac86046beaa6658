"""Who replays: a writer, or the keeper. Readers only add the tail (loading.py).

Whoever changes the ledger calls `update`. In the daemon, a large model is left to the keeper
process, which calls `keep`. A program with no keeper is its own: before it reads a model that is
wrong or missing, it updates that as a writer would.

A keeper that cannot write, as on a full disk, must not leave mail without a verdict. So if a worker
still finds a model wrong or missing after a while, a thread becomes its keeper. Where no snapshot
can be written, a replay in memory stands in for one.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spamfilter.config.owners import SITE
from spamfilter.errors import SpamfilterError
from spamfilter.models import Model
from spamfilter.store import schedule
from spamfilter.store.ledger import Ledger, Mark
from spamfilter.store.loading import Loaded, Loader
from spamfilter.store.replay import Replayer
from spamfilter.store.snapshot import Snapshot

_RETRY = 60  # seconds, after a snapshot could not be written
_KEEPER_TIME = 2  # seconds, in which a keeper that is well will have begun
_A_ROUND = 1  # second of the keeper's for users' models, before it looks at the site's again
_LOOK_OVER = 3_600  # seconds between its looks at every user, for snapshots that were deleted


class Models:
    def __init__(
        self, ledger: Ledger, loader: Loader, replayer: Replayer, is_pooled: bool, has_keeper: bool
    ) -> None:
        self._ledger = ledger
        self._loader = loader
        self._replayer = replayer
        self._is_pooled = is_pooled
        self._has_keeper = has_keeper
        self._retry_at = 0.0
        self._watching: threading.Thread | None = None
        self._is_pinned = False
        # The keeper's own:
        self._seen = math.inf  # the ledger's position at its last round
        self._looked_over: object = None  # the site's model, and the hour, at that time
        self._queue: dict[str, bool] = {}  # users in turn, and whether each has taught

    @contextmanager
    def of(self, owner: str) -> Iterator[tuple[Model, bool]]:
        """Yield the owner's model on top of the site's, and whether both could be loaded."""
        with self._loader.lock:
            mark = self._ledger.head().mark
            found = site = self._for_reading(SITE, mark, None)
            if site and owner != SITE and self._ledger.has_rows(owner):
                found = self._for_reading(owner, mark, site)
            best = found or site
            yield best.model if best else self._loader.kind, found is not None

    def update(self, owner: str, *, replay: bool = False, wait: bool = False) -> bool:
        """Write the owner's snapshot if that is due, or with `replay` in any case.

        Without `wait`, that is left to a keeper, or to whoever is writing now. Then it is False.
        """
        mark, wait = self._ledger.head().mark, wait or replay
        if not mark.id or (self._has_keeper and not wait and self._is_large(owner)):
            return False
        with self._loader.lock:
            site = None if owner == SITE else self._for_reading(SITE, mark, None)
            if owner != SITE and site is None:
                return False
            loaded = None if replay else self._loader.current(owner, mark, site)
            if loaded and self._is_up_to_date(owner, loaded, site):
                return True
        return self._replayer.write(owner, site, wait=wait, always=replay)

    def keep(self) -> None:
        """One round of the keeper's: the site's model, those of users who taught, and the rest."""
        with self._loader.lock:
            if not self._loader.current(SITE, self._ledger.head().mark, None):
                self._looked_over = None  # users' snapshots may have been deleted too
        if not self.update(SITE):
            return
        mark, deadline = self._ledger.head().mark, time.monotonic() + _A_ROUND
        with self._loader.lock:
            site = self._for_reading(SITE, mark, None)
        now = site and (site.mark.id, site.base, site.rebuilt, time.monotonic() // _LOOK_OVER)
        if now != self._looked_over:  # users' tiny models may not fit the site's new one
            for owner in self._ledger.users_since(0):
                self._queue.setdefault(owner, False)
        if self._seen < mark.position:
            taught = dict.fromkeys(self._ledger.users_since(int(self._seen)), True)
            self._queue = taught | self._queue | taught  # they go first
        self._seen, self._looked_over = mark.position, now
        while self._queue and time.monotonic() < deadline:
            owner = next(iter(self._queue))
            has_taught = self._queue.pop(owner)  # first, so that a failure stops nobody else's
            if (has_taught or self._needs_a_replay(owner, site)) and not self.update(owner):
                self._queue[owner] = has_taught
                return  # another is writing

    def pin(self) -> None:
        """Keep to the models that are loaded, for helpers that have no time for a replay."""
        self._is_pinned = True

    def _needs_a_replay(self, owner: str, site: Snapshot | None) -> bool:
        with self._loader.lock:
            loaded = self._loader.current(owner, self._ledger.head().mark, site)
            return not loaded or self._replayer.is_wrong(owner, loaded, site)

    def _is_up_to_date(self, owner: str, loaded: Loaded, site: Snapshot | None) -> bool:
        is_saved = loaded.is_saved and loaded.tail < schedule.LONG_TAIL
        return is_saved and not self._replayer.is_due(owner, loaded, site)

    def _for_reading(self, owner: str, mark: Mark, site: Snapshot | None) -> Snapshot | None:
        """None only in the daemon, while a large model is being replayed."""
        loader = self._loader
        if not mark.id:
            return Snapshot(loader.kind, loader.parameters, mark)
        if self._is_pinned and (loaded := loader.last(owner)):
            return loaded.snapshot
        loaded = loader.current(owner, mark, site)
        if self._has_keeper:
            if not loaded or schedule.is_wrong(loaded):
                self._watch_the_keeper(owner, site)
            if not loaded and self._is_large(owner):
                loaded = loader.last(owner)
                return loaded.snapshot if loaded else None
        elif not loaded or self._replayer.is_wrong(owner, loaded, site):
            self._be_own_keeper(owner, site, wait=not (loaded or site))
            loaded = loader.current(owner, self._ledger.head().mark, site)
        return (loaded or self._stand_in(owner, site)).snapshot

    def _be_own_keeper(self, owner: str, site: Snapshot | None, *, wait: bool) -> bool:
        """False if no snapshot can be written."""
        if time.monotonic() > self._retry_at:
            try:
                self._replayer.write(owner, site, wait=wait)
                return True
            except OSError:  # a full or read-only disk
                self._retry_at = time.monotonic() + _RETRY
        return False

    def _stand_in(self, owner: str, site: Snapshot | None) -> Loaded:
        return self._loader.stand_in(owner, self._replayer.replay(owner, site))

    def _watch_the_keeper(self, owner: str, site: Snapshot | None) -> None:
        def take_over() -> None:
            time.sleep(_KEEPER_TIME)
            with suppress(SpamfilterError):  # the keeper reports it
                found = self._loader.load(owner, site)
                is_due = not found or schedule.is_wrong(found)
                if is_due and not self._be_own_keeper(owner, site, wait=False):
                    self._stand_in(owner, site)

        if not (self._watching and self._watching.is_alive()):
            self._watching = threading.Thread(target=take_over, daemon=True)
            with suppress(RuntimeError):  # no thread is to be had; the next reader tries again
                self._watching.start()

    def _is_large(self, owner: str) -> bool:
        if self._is_pooled and owner == SITE and self._ledger.head().mark.position > schedule.TINY:
            return True
        return len(self._ledger.tail(owner, 0, schedule.TINY + 1)) > schedule.TINY
