"""What is done to the store as a whole, by its administrator or by the daemon."""

import time
from contextlib import closing

from spamfilter.config.owners import SITE, Owner
from spamfilter.engine.senders.rules import link_key
from spamfilter.engine.teaching import Batch
from spamfilter.store import notes
from spamfilter.store.store import Store
from spamfilter.store.watcher_database import WatcherDatabase


class Administration:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.follow, self.catch_up, self.lag = store.follow, store.catch_up, store.lag
        self.keep_following, self.verify = store.keep_following, store.verify
        self.backup, self.restore = store.backup, store.restore
        self.without_waiting, self.keep_models = store.without_waiting, store.keep_models

    def create(self) -> None:
        """Make the ledger if there is none. Stamps are signed only once there is one."""
        self._store.note([])

    def ledger_id(self) -> str:
        """The ledger's id. It changes with `restore`, and is "" while there is no ledger."""
        return self._store.local.head().mark.id

    def pin_model(self, owner: Owner) -> None:
        """Load the owner's model, or replay it, and keep to that one whatever is taught later."""
        with self._store.model(owner):
            self._store.pin_models()

    def update_model(self) -> None:
        """Write the site's snapshot, if that is due."""
        self._store.update_model(SITE)

    def batch(self) -> Batch:
        """Start a batch, for lessons that take several commits or belong to several owners."""
        return Batch(self._store)

    def link_holder(self, token: str) -> Owner | None:
        found = notes.starting(self._store.local, link_key(token))
        return Owner(found[0].owner) if found else None

    def erase(self, owner: Owner) -> tuple[int, int]:
        """Erase an owner. Returns the numbers of lessons and of other records deleted.

        A watcher teaches under its database's lock, and first checks when the owner was erased. So
        with the steps in this order, no lesson of the watcher's can follow the deletion.
        """
        now = time.time()
        self._store.note([notes.Note(SITE, notes.erasure_key(owner), str(now), now)])
        with closing(WatcherDatabase.if_any(self._store.folder)) as database:
            seen = database.run(lambda: database.erase(owner))
        lessons, noted = self._store.erase(owner)
        return lessons, noted + seen
