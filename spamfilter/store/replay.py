"""Replaying the ledger into a model, and writing its snapshot. schedule.py says when.

Snapshots are written under one lock, so that the work is done once.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from spamfilter.config.owners import SITE
from spamfilter.models import Taught
from spamfilter.store import pooling, schedule, snapshot
from spamfilter.store.ledger import Ledger, Mark
from spamfilter.store.lessons import in_order_of_arrival, interleave
from spamfilter.store.loading import Loaded, Loader
from spamfilter.store.snapshot import Snapshot
from spamfilter.system.data_folder import DataFolder

_CHECKED_USERS = 50_000
_LOCK = f"{snapshot.FOLDER}/lock"


class Replayer:
    def __init__(self, folder: DataFolder, ledger: Ledger, loader: Loader, pool_cap: int) -> None:
        """`pool_cap` is how many of users' lessons of each kind may teach the site."""
        self._folder = folder
        self._ledger = ledger
        self._loader = loader
        self._pool_cap = pool_cap
        self._fitting: dict[str, object] = {}  # by user, the pair of models that was found to fit
        self._writer: int | None = None

    @contextmanager
    def writing(self, *, wait: bool) -> Iterator[bool]:
        """Yield whether this thread holds the snapshot lock."""
        if self._writer == threading.get_ident():
            yield True
            return
        with self._folder.lock(_LOCK, wait=wait) as held:
            if held:
                self._writer = threading.get_ident()
            try:
                yield held
            finally:
                if held:
                    self._writer = None

    def is_wrong(self, owner: str, loaded: Loaded, site: Snapshot | None) -> bool:
        held = loaded.snapshot
        if schedule.is_wrong(loaded):
            return True
        is_on_an_old_site = site and site.base != held.base and schedule.is_tiny(held)
        return bool(site and is_on_an_old_site and not self._fits(owner, held, site))

    def is_due(self, owner: str, loaded: Loaded, site: Snapshot | None) -> bool:
        """Whether a writer should replay it."""
        return schedule.has_drifted(loaded, site) or self.is_wrong(owner, loaded, site)

    def write(self, owner: str, site: Snapshot | None, *, wait: bool, always: bool = False) -> bool:
        """Replay if that is due, or else save the tail. False if another is writing.

        This works on its own copy of the model, so scoring goes on.
        """
        with self.writing(wait=wait) as held:
            if held:
                loaded = None if always else self._loader.load(owner, site)
                if loaded is None or self.is_due(owner, loaded, site):
                    self._save(owner, self.replay(owner, site))
                elif loaded.tail:
                    self._save(owner, loaded.snapshot)
            return held

    def rebuild_site(self) -> None:
        """Replay the site's model so that users' tiny models all follow it."""
        if self._ledger.head().mark.id:
            with self.writing(wait=True):
                found = self.replay(SITE, None)
                found.rebuilt = found.mark.position
                self._save(SITE, found)

    def replay(self, owner: str, site: Snapshot | None) -> Snapshot:
        mark, labels, by_kind = self._live(owner)
        # Mixed evenly, each lesson is judged by a model that knows both kinds, as new mail will be.
        in_order = {at: labels[at] for at in interleave(by_kind)}
        lessons = (lesson for lesson, _ in self._loader.lessons(owner, in_order))
        base = site.model if site else None
        model = self._loader.kind.replayed(lessons, Counter(labels.values()), base)
        found = Snapshot(model, self._loader.parameters, mark, pooled=mark.position)
        found.replayed_spam = model.lessons.get("spam", 0)
        if site:
            found.base, watched = site.base, [*labels] if len(labels) <= schedule.TINY else []
            found.by_the_site = [*zip(watched, self._margins(site, watched), strict=False)]
        else:
            last = self._loader.saved(SITE)
            found.base, found.rebuilt = mark.position, last.rebuilt if last else mark.position
        return found

    def newest(self, owner: str, most: int) -> Iterator[tuple[Taught, str]]:
        """The newest `most` spam and ham lessons in the owner's model, with their senders."""
        _, labels, by_kind = self._live(owner)
        chosen = {at: labels[at] for some in by_kind for at in some[-most:]}
        return self._loader.lessons(owner, chosen)

    def discard(self, owner: str | None) -> None:
        """Remove the owner's snapshots, or everyone's, of every model."""
        with self.writing(wait=True):
            snapshot.remove(self._folder, "." if owner is None else snapshot.stem_of(owner))

    def _save(self, owner: str, found: Snapshot) -> None:
        if owner == SITE:  # the lock is held, so any draft was left by a crash
            snapshot.remove(self._folder, ".draft")
        snapshot.write(self._folder, self._loader.name(owner), found)

    def _fits(self, owner: str, held: Snapshot, site: Snapshot) -> bool:
        """Whether a user's tiny model may stay on a newer model of the site."""
        if held.base < site.rebuilt or not held.by_the_site:
            return False
        if self._fitting.get(owner) != (pair := (site.mark.id, site.base, held.base)):
            positions, before = map(list, zip(*held.by_the_site, strict=True))
            if schedule.has_moved(before, self._margins(site, positions)):
                return False
            if len(self._fitting) > _CHECKED_USERS:
                self._fitting.clear()
            self._fitting[owner] = pair
        return True

    def _margins(self, site: Snapshot, positions: list[int]) -> list[float]:
        lessons = self._loader.lessons(SITE, dict.fromkeys(positions))
        return [round(site.model.margin(lesson.features), 2) for lesson, _ in lessons]

    def _live(self, owner: str) -> tuple[Mark, dict[int, str], list[list[int]]]:
        """Labels by position; and the positions of ham and of spam, in order of arrival."""
        is_pooled = self._pool_cap and owner == SITE
        mark, live = self._ledger.live(None if is_pooled else owner)
        live = pooling.pooled(live, self._pool_cap) if is_pooled else live
        labels = {lesson.position: lesson.label for lesson in live}
        order = in_order_of_arrival((x.position, x.identity, x.label, x.arrival) for x in live)
        ham = [position for position in order if labels[position] != "spam"]
        return mark, labels, [ham, [position for position in order if labels[position] == "spam"]]
