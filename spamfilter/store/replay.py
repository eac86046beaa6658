"""Keeping each owner's model up to date with the ledger. schedule.py says when to replay.

Only `update` writes a snapshot, under a lock, so that the work is done once. Whoever changes the
ledger calls it, so readers seldom have to.

A reader that cannot write goes on with a WRONG model, and replays an ABSENT one in its own memory.
A reader that must not wait, such as a daemon's worker, replays only a tiny model. It leaves a
larger one to the keeper if it is the site's, or else to a thread, and goes on with what it has.
"""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from xxhash import xxh3_128_hexdigest

from spamfilter.config.owners import SITE
from spamfilter.errors import SpamfilterError, StoreError
from spamfilter.features.record import unpack
from spamfilter.models import Model, Taught
from spamfilter.models.knowledge import Knowledge
from spamfilter.store import pooling, snapshot
from spamfilter.store.ledger import Ledger, Mark
from spamfilter.store.lessons import in_order_of_arrival, interleave
from spamfilter.store.schedule import LONGEST_TAIL, TINY, Loaded, State, has_moved, state_of
from spamfilter.store.snapshot import Snapshot
from spamfilter.system import heartbeat
from spamfilter.system.data_folder import DataFolder, signature

_LOADED_USERS = 100  # each holds a file descriptor, or a copy of a small file
_CHECKED_USERS = 50_000
_RETRY = 60  # seconds, after a snapshot could not be written
_KEEPER_TIME = 2  # seconds, in which a keeper that is well will have begun
_LOCK = f"{snapshot.FOLDER}/lock"


class Replayer:
    def __init__(
        self, folder: DataFolder, ledger: Ledger, model: Model, has_keeper: bool, pool_cap: int
    ) -> None:
        """`pool_cap` is how many of users' lessons of each kind may teach the site."""
        self._has_keeper = has_keeper
        self._pool_cap = pool_cap
        self._parameters = model.parameters + " pooled 2" * bool(pool_cap)
        self._helping: threading.Thread | None = None
        self._wanted: dict[str, Snapshot | None] = {}  # owners for that thread, with their base
        self._folder = folder
        self._ledger = ledger
        self._model = model
        self._loaded: dict[str, Loaded] = {}
        self._fitting: dict[str, object] = {}  # by user, the pair of models that was found to fit
        self.reading = threading.RLock()
        self._writer: int | None = None
        self._retry_at = 0.0

    @contextmanager
    def knowledge(self, owner: str) -> Iterator[tuple[Knowledge, bool]]:
        """Yield the owner's model on top of the site's, and whether both could be loaded."""
        with self.reading:
            mark = self._ledger.head().mark
            found = site = self._for_reading(SITE, mark, None)
            if site and owner != SITE and self._ledger.has_rows(owner):
                found = self._for_reading(owner, mark, site)
            best = found or site
            yield best.knowledge if best else Knowledge(), found is not None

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

    def update(self, owner: str, *, replay: bool = False, wait: bool = False) -> None:
        """Make the owner's snapshot CURRENT, or with `replay`, replay it in any state.

        Without `wait`, the work is left to a keeper, or to whoever is writing a snapshot now.
        """
        mark, wait = self._ledger.head().mark, wait or replay
        is_left = self._has_keeper and not wait and self._is_large(owner)
        if not mark.id or (is_left and owner == SITE):
            return
        with self.reading:
            site = None if owner == SITE else self._for_reading(SITE, mark, None)
            if owner != SITE and site is None:
                return
            if (
                not replay
                and self._state(owner, self._current(owner, mark, site), site) == State.CURRENT
            ):
                return
        if is_left:
            return self._get_help(owner, site)
        self._write(owner, site, replay=replay, wait=wait)

    def rebuild_site(self) -> None:
        """Replay the site's model so that users' tiny models all follow it."""
        if self._ledger.head().mark.id:
            self._write(SITE, None, replay=True, wait=True, anew=True)

    def newest(self, owner: str, most: int) -> Iterator[tuple[Taught, str]]:
        """The newest `most` spam and ham lessons in the owner's model, with their senders."""
        _, labels, by_kind = self._live(owner)
        return self._lessons(owner, {at: labels[at] for some in by_kind for at in some[-most:]})

    def discard(self, owner: str | None) -> None:
        """Remove the owner's snapshots, or everyone's, of every model."""
        with self.writing(wait=True):
            snapshot.remove(self._folder, "." if owner is None else f"{_file_stem(owner)}.")

    def unload(self) -> None:
        with self.reading:
            self._loaded.clear()

    def _state(self, owner: str, loaded: Loaded | None, site: Snapshot | None) -> State:
        def fits() -> bool:
            return bool(loaded and site and self._fits(owner, loaded.snapshot, site))

        return state_of(loaded, site, fits, can_unlearn=not self._model.reads_stems)

    def _fits(self, owner: str, held: Snapshot, site: Snapshot) -> bool:
        if held.base < site.rebuilt or not held.by_the_site:
            return False
        if self._fitting.get(owner) != (pair := (site.mark.id, site.base, held.base)):
            positions, before = map(list, zip(*held.by_the_site, strict=True))
            if has_moved(before, self._margins(site, positions)):
                return False
            if len(self._fitting) > _CHECKED_USERS:
                self._fitting.clear()
            self._fitting[owner] = pair
        return True

    def _for_reading(self, owner: str, mark: Mark, site: Snapshot | None) -> Snapshot | None:
        """None only for a reader that has a keeper, while a large model is being replayed."""
        if not mark.id:
            return Snapshot(Knowledge(), self._parameters, mark)
        previous = self._loaded.get(owner)
        loaded = self._current(owner, mark, site)
        if self._state(owner, loaded, site) >= State.WRONG:
            if self._has_keeper and self._is_large(owner):
                self._get_help(owner, site)
                loaded = loaded or previous
                return loaded.snapshot if loaded else None
            loaded = self._mend(owner, site, wait=not (loaded or site or self._has_keeper))
        if loaded is None:
            loaded = Loaded(self._replay(owner, site), signature(self._path(owner)))
        self._loaded[owner] = loaded
        return loaded.snapshot

    def _is_large(self, owner: str) -> bool:
        users = self._ledger.head().mark.position if self._pool_cap and owner == SITE else 0
        return users > TINY or len(self._ledger.tail(owner, 0, TINY + 1)) > TINY

    def _mend(self, owner: str, site: Snapshot | None, *, wait: bool) -> Loaded | None:
        if time.monotonic() > self._retry_at:
            try:
                self._write(owner, site, replay=False, wait=wait)
            except OSError:  # a full or read-only disk
                self._retry_at = time.monotonic() + _RETRY
        return self._current(owner, self._ledger.head().mark, site)

    def _get_help(self, owner: str, site: Snapshot | None) -> None:
        """Have a thread update the model. It takes the owners in turn."""
        self._wanted[owner] = site
        if not (self._helping and self._helping.is_alive()):
            self._helping = threading.Thread(target=self._help, daemon=True)
            with suppress(RuntimeError):  # no thread is to be had; the next reader tries again
                self._helping.start()

    def _help(self) -> None:
        while self._wanted:
            for owner, site in self._wanted.copy().items():
                with suppress(SpamfilterError):  # the keeper reports it
                    self._help_with(owner, site)
                self._wanted.pop(owner, None)

    def _help_with(self, owner: str, site: Snapshot | None) -> None:
        try:
            if owner == SITE:
                time.sleep(_KEEPER_TIME)
            self._write(owner, site, replay=False, wait=owner != SITE)
        except OSError:  # nobody can write it
            found = Loaded(self._replay(owner, site), signature(self._path(owner)))
            with self.reading:
                self._loaded[owner] = found

    def _write(
        self, owner: str, site: Snapshot | None, *, replay: bool, wait: bool, anew: bool = False
    ) -> None:
        """Write a snapshot. This works on its own copy of the model, so scoring goes on."""
        with self.writing(wait=wait) as held:
            if not held:
                return
            loaded = None if replay else self._load(owner, site)
            if loaded is None or self._state(owner, loaded, site) >= State.DRIFTED:
                if owner == SITE:  # the lock is held, so any draft was left by a crash
                    snapshot.remove(self._folder, ".draft")
                snapshot.write(
                    self._folder, self._name(owner), self._replay(owner, site, anew=anew)
                )
            elif loaded.tail:
                snapshot.write(self._folder, self._name(owner), loaded.snapshot)

    def _current(self, owner: str, mark: Mark, site: Snapshot | None) -> Loaded | None:
        """Like `_load`, but from what is loaded already, where that still holds."""
        loaded = self._loaded.get(owner)
        file = signature(self._path(owner))
        if loaded and loaded.file == file and loaded.snapshot.mark.leads_to(mark):
            loaded.snapshot.knowledge.base = site.knowledge if site else None
            if loaded.seen != mark:
                self._learn_tail(owner, loaded, mark)
        elif loaded := self._load(owner, site):
            if len(self._loaded) > _LOADED_USERS:
                del self._loaded[next(name for name in self._loaded if name != SITE)]
            self._loaded[owner] = loaded
        return loaded

    def _load(self, owner: str, site: Snapshot | None) -> Loaded | None:
        """The snapshot with its tail learned, or None if there is none that fits."""
        file = signature(self._path(owner))
        if not (found := self._saved(owner)):
            return None
        found.knowledge.base = site.knowledge if site else None
        self._learn_tail(owner, loaded := Loaded(found, file), self._ledger.head().mark)
        return loaded

    def _learn_tail(self, owner: str, loaded: Loaded, mark: Mark) -> None:
        held = loaded.snapshot
        rows = self._ledger.tail(owner, held.mark.position, LONGEST_TAIL + 1)
        loaded.seen = mark
        if self._pool_cap and owner == SITE:
            loaded.unpooled = self._ledger.users_changes(held.pooled)
        if not rows or len(rows) > LONGEST_TAIL:
            loaded.is_behind |= bool(rows)
            return
        # Only a replay can forget a lesson, or show a new category the ham that came before it.
        usual = {"spam", "ham", *held.knowledge.all_lessons()}
        loaded.is_behind |= any(label not in usual for _, _, label in rows)
        for lesson, _ in self._lessons(owner, {position: label for position, _, label in rows}):
            self._model.learn(held.knowledge, lesson)
        held.mark = held.mark._replace(position=rows[-1][0])
        held.provisional += len(rows)
        held.revised += sum(revises for _, revises, _ in rows)
        loaded.tail += len(rows)

    def _replay(self, owner: str, site: Snapshot | None, *, anew: bool = False) -> Snapshot:
        mark, labels, by_kind = self._live(owner)
        # Mixed evenly, each lesson is judged by a model that knows both kinds, as new mail will be.
        in_order = {at: labels[at] for at in interleave(by_kind)}
        knowledge = Knowledge(site.knowledge if site else None, len(labels))
        knowledge.lessons = dict.fromkeys(sorted({*labels.values()}), 0)  # all are known at once
        lessons = (lesson for lesson, _ in self._lessons(owner, in_order))
        self._model.replay(knowledge, lessons, spam=len(by_kind[1]), ham=len(by_kind[0]))
        knowledge.lessons = {label: count for label, count in knowledge.lessons.items() if count}
        spam = knowledge.lessons.get("spam", 0)
        found = Snapshot(knowledge, self._parameters, mark, mark.position, 0, spam, mark.position)
        if site:
            found.base, watched = site.base, [*labels] if len(labels) <= TINY else []
            found.by_the_site = [*zip(watched, self._margins(site, watched), strict=False)]
        else:
            last = None if anew else self._saved(SITE)
            found.rebuilt = last.rebuilt if last else mark.position
        return found

    def _margins(self, site: Snapshot, positions: list[int]) -> list[float]:
        lessons = self._lessons(SITE, dict.fromkeys(positions))
        return [round(self._model.margin(site.knowledge, x.features), 2) for x, _ in lessons]

    def _saved(self, owner: str) -> Snapshot | None:
        """The owner's snapshot, if it fits the ledger and the model."""
        found, mark = snapshot.read(self._path(owner)), self._ledger.head().mark
        fits = found and found.parameters == self._parameters and found.mark.leads_to(mark)
        return found if fits else None

    def _live(self, owner: str) -> tuple[Mark, dict[int, str], list[list[int]]]:
        """Labels by position; and the positions of ham and of spam, in order of arrival."""
        is_pooled = self._pool_cap and owner == SITE
        mark, live = self._ledger.live(None if is_pooled else owner)
        live = pooling.pooled(live, self._pool_cap) if is_pooled else live
        labels = {lesson.position: lesson.label for lesson in live}
        order = in_order_of_arrival(lesson[:4] for lesson in live)
        return mark, labels, [[at for at in order if (labels[at] == "spam") == x] for x in (0, 1)]

    def _lessons(
        self, owner: str, labels: Mapping[int, str | None]
    ) -> Iterator[tuple[Taught, str]]:
        """Those of the positions that are still live, in the same order, with their senders."""
        for held in self._ledger.held(list(labels)):
            heartbeat.beat()
            try:
                features = unpack(held.features)
            except ValueError:
                problem = f"a lesson in the ledger {self._ledger.database.name} is damaged"
                raise StoreError(f"{problem}; run `spamfilter restore BACKUP`") from None
            # Repeating a lesson moves `decided` on, and must not overrule a later one.
            acted = min(held.decided, held.taught or held.decided)
            acted *= held.owner == owner and held.origin != "left"
            label = labels[held.position] or "ham"
            is_pooled = held.origin == "left" and bool(self._pool_cap) and owner != SITE
            yield Taught(features, label, acted, is_pooled), held.sender or ""

    def _name(self, owner: str) -> str:
        return f"{snapshot.FOLDER}/{_file_stem(owner)}.{self._model.name}"

    def _path(self, owner: str) -> str:
        return self._folder.path(self._name(owner))


def _file_stem(owner: str) -> str:
    """A user's name is never a path."""
    return "site" if owner == SITE else "user-" + xxh3_128_hexdigest(owner.encode())
