"""Who replays: a writer, or the keeper. Readers only add the tail (loading.py).

Whoever changes the ledger calls `update`. In the daemon, a large model is left to the keeper
process, which calls `keep`. A program with no keeper is its own: before it reads a model that is
wrong or missing, it updates that as a writer would.

Where there is no snapshot and none can be written, as on a full disk, a replay in memory stands in.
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
        self._standing_in: threading.Thread | None = None
        # The keeper's own:
        self._seen = math.inf  # the ledger's position at its last round
        self._looked_over: object = None  # the site's model, and the hour, at that time
        self._taught: set[str] = set()
        self._unchecked: dict[str, None] = {}  # in turn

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
        if not self.update(SITE):
            return
        mark, deadline = self._ledger.head().mark, time.monotonic() + _A_ROUND
        with self._loader.lock:
            site = self._for_reading(SITE, mark, None)
        now = site and (site.mark.id, site.base, site.rebuilt, time.monotonic() // _LOOK_OVER)
        if now != self._looked_over:  # users' tiny models may not fit the site's new one
            self._unchecked |= dict.fromkeys(self._ledger.users_since(0))
        if self._seen < mark.position:
            self._taught.update(self._ledger.users_since(int(self._seen)))
        self._seen, self._looked_over = mark.position, now
        self._taught = {owner for owner in self._taught if not self.update(owner)}
        while self._unchecked and time.monotonic() < deadline:
            del self._unchecked[owner := next(iter(self._unchecked))]
            with self._loader.lock:
                loaded = self._loader.current(owner, mark, site)
                is_right = loaded and not self._replayer.is_wrong(owner, loaded, site)
            if not is_right and not self.update(owner):
                self._taught.add(owner)

    def _is_up_to_date(self, owner: str, loaded: Loaded, site: Snapshot | None) -> bool:
        is_saved = loaded.is_saved and loaded.tail < schedule.LONG_TAIL
        return is_saved and not self._replayer.is_due(owner, loaded, site)

    def _for_reading(self, owner: str, mark: Mark, site: Snapshot | None) -> Snapshot | None:
        """None only in the daemon, while a large model is being replayed."""
        loader = self._loader
        if not mark.id:
            return Snapshot(loader.kind, loader.parameters, mark)
        loaded = loader.current(owner, mark, site)
        if not self._has_keeper and (not loaded or self._replayer.is_wrong(owner, loaded, site)):
            self._be_own_keeper(owner, site, wait=not (loaded or site))
            loaded = loader.current(owner, self._ledger.head().mark, site)
        loaded = loaded or self._stand_in(owner, site)
        return loaded.snapshot if loaded else None

    def _be_own_keeper(self, owner: str, site: Snapshot | None, *, wait: bool) -> None:
        if time.monotonic() > self._retry_at:
            try:
                self._replayer.write(owner, site, wait=wait)
            except OSError:  # a full or read-only disk
                self._retry_at = time.monotonic() + _RETRY

    def _stand_in(self, owner: str, site: Snapshot | None) -> Loaded | None:
        """The daemon cannot wait for a large one, and goes on with what it had."""

        def replay() -> Loaded:
            return self._loader.stand_in(owner, self._replayer.replay(owner, site))

        def replay_unless_the_keeper_does() -> None:
            time.sleep(_KEEPER_TIME)
            with suppress(OSError), self._replayer.writing(wait=True):
                pass
            with suppress(SpamfilterError):  # the keeper reports it
                if not self._loader.saved(owner):
                    replay()

        if not (self._has_keeper and self._is_large(owner)):
            return replay()
        if not (self._standing_in and self._standing_in.is_alive()):
            self._standing_in = threading.Thread(target=replay_unless_the_keeper_does, daemon=True)
            with suppress(RuntimeError):  # no thread is to be had; the next reader tries again
                self._standing_in.start()
        return self._loader.last(owner)

    def _is_large(self, owner: str) -> bool:
        if self._is_pooled and owner == SITE and self._ledger.head().mark.position > schedule.TINY:
            return True
        return len(self._ledger.tail(owner, 0, schedule.TINY + 1)) > schedule.TINY
