"""Keeping each user's model level with the ledger: snapshot, then tail, then now and then a replay.

Scoring maps the snapshot and learns the few rows after it in private memory. Whoever changes the
ledger then calls `tidy`, which writes a new snapshot if one is due. A reader replays only where the
snapshot is no use, and then under the lock, so that the work is done once.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from xxhash import xxh3_128_hexdigest

from spamfilter.errors import StoreError
from spamfilter.features.record import unpack
from spamfilter.models import Model
from spamfilter.models.memory import Memory
from spamfilter.store import snapshot
from spamfilter.store.files import DataFolder, signature
from spamfilter.store.ledger import Head, Ledger
from spamfilter.store.lessons import SITE
from spamfilter.store.snapshot import Snapshot

_CHECKPOINT = 16  # rows in the tail, each of which every `check` has to learn
_LONGEST_TAIL = 256  # more means bulk training, which ends in a replay
_QUICK_REPLAY = 2_000  # lessons: a fifth of a second
_MAPPED_USERS = 100  # each holds a file descriptor, or a copy of a small file
_RETRY = 60  # seconds
_LOCK = f"{snapshot.FOLDER}/lock"


class _Loaded:
    def __init__(self, state: Snapshot, file: object) -> None:
        self.state = state
        self.file = file
        self.tail = 0  # rows learned that the file lacks
        self.seen = Head()
        self.is_behind = False


class Replayer:
    def __init__(self, folder: DataFolder, ledger: Ledger, model: Model) -> None:
        self.is_tidied_elsewhere = False  # true in a worker, which must not stop to replay
        self._folder = folder
        self._ledger = ledger
        self._model = model
        self._loaded: dict[str, _Loaded] = {}
        self._reading = threading.RLock()
        self._writer: int | None = None
        self._retry_at = 0.0

    @contextmanager
    def memory(self, owner: str) -> Iterator[Memory]:
        """The owner's memory, over the site's. It holds still inside the block."""
        with self._reading:
            head = self._ledger.head()
            site = self._for_reading(SITE, head, None)
            if owner == SITE or not self._ledger.has_rows(owner):
                yield site.memory
            else:
                yield self._for_reading(owner, head, site).memory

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

    def tidy(self, owner: str, *, replay: bool = False) -> None:
        """Write the owner's snapshot if that is due, or in any case with `replay`."""
        is_left_to_keeper = self.is_tidied_elsewhere and owner == SITE and not replay
        if is_left_to_keeper or not self._ledger.head().id:
            return
        if not replay:
            with self._reading:
                loaded = self._follow(owner, self._ledger.head(), self._site_below(owner))
                if not self._needs_replay(loaded, owner) and loaded and loaded.tail < _CHECKPOINT:
                    return
        with self.writing(wait=replay) as held:
            if held:
                self._write(owner, replay)

    def discard(self, owner: str | None) -> None:
        """Remove the owner's snapshots, or everyone's, of every model."""
        with self.writing(wait=True):
            stem = "" if owner is None else _file_stem(owner)
            snapshot.remove(self._folder, f"{stem}.")

    def forget_mappings(self) -> None:
        with self._reading:
            self._loaded.clear()

    def _write(self, owner: str, replay: bool) -> None:
        """Works on memory of its own, so that scoring goes on meanwhile."""
        head = self._ledger.head()
        with self._reading:
            site = self._site_below(owner)
        loaded = None if replay else self._load(owner, head, site)
        if loaded:
            self._learn_tail(owner, loaded, head)
        if loaded is None or self._needs_replay(loaded, owner):
            if owner == SITE:  # the lock is held, so any draft was left by a crash
                snapshot.remove(self._folder, ".draft")
            snapshot.write(self._folder, self._name(owner), self._replay(owner, site))
        elif loaded.tail:
            snapshot.write(self._folder, self._name(owner), loaded.state)

    def _site_below(self, owner: str) -> Snapshot | None:
        return None if owner == SITE else self._for_reading(SITE, self._ledger.head(), None)

    def _for_reading(self, owner: str, head: Head, site: Snapshot | None) -> Snapshot:
        if not head.id:
            return Snapshot(Memory(), self._model.parameters, head)
        previous = self._loaded.get(owner)
        loaded = self._follow(owner, head, site)
        if self.is_tidied_elsewhere and site is None and (loaded or previous):
            loaded = loaded or previous
        elif loaded is None or (self._is_wrong(loaded, site) and time.monotonic() > self._retry_at):
            try:
                with self.writing(wait=loaded is None and site is None) as held:
                    if held:
                        self._write(owner, replay=False)
            except OSError:  # a full or read-only disk
                self._retry_at = time.monotonic() + _RETRY
            loaded = self._follow(owner, self._ledger.head(), site)
        if loaded is None:
            loaded = _Loaded(self._replay(owner, site), signature(self._path(owner)))
        self._loaded[owner] = loaded
        return loaded.state

    def _follow(self, owner: str, head: Head, site: Snapshot | None) -> _Loaded | None:
        """The snapshot with its tail learned, or None if there is none of use."""
        loaded = self._loaded.get(owner)
        file = signature(self._path(owner))
        if loaded is None or loaded.file != file or not _fits(loaded.state.head, head):
            loaded = self._load(owner, self._ledger.head(), site)
            if loaded is None:
                return None
            if len(self._loaded) > _MAPPED_USERS:
                del self._loaded[next(name for name in self._loaded if name != SITE)]
            self._loaded[owner] = loaded
        loaded.state.memory.base = site.memory if site else None
        if loaded.seen != head:
            self._learn_tail(owner, loaded, head)
        return loaded

    def _load(self, owner: str, head: Head, site: Snapshot | None) -> _Loaded | None:
        file = signature(self._path(owner))
        state = snapshot.read(self._path(owner))
        if not state or state.parameters != self._model.parameters or not _fits(state.head, head):
            return None
        state.memory.base = site.memory if site else None
        return _Loaded(state, file)

    def _learn_tail(self, owner: str, loaded: _Loaded, head: Head) -> None:
        state = loaded.state
        rows = self._ledger.tail(owner, state.head.position, _LONGEST_TAIL + 1)
        loaded.seen = head
        if not rows or len(rows) > _LONGEST_TAIL:
            loaded.is_behind |= bool(rows)
            return
        # Only a replay can forget a lesson, or show a new category the ham that came before it.
        usual = {"spam", "ham", *state.memory.all_lessons()}
        loaded.is_behind |= any(label not in usual for _, _, label in rows)
        self._learn(state.memory, [position for position, _, _ in rows])
        state.head = state.head._replace(position=rows[-1][0])
        state.provisional += len(rows)
        state.revised += sum(revises for _, revises, _ in rows)
        loaded.tail += len(rows)

    def _is_wrong(self, loaded: _Loaded, site: Snapshot | None) -> bool:
        """Whether the memory differs from the ledger by more than the order of its lessons."""
        state = loaded.state
        lessons = sum(state.memory.lessons.values())
        if site and site.base != state.base and lessons <= _QUICK_REPLAY // 10:
            return True
        # The default model unlearns by learning the opposite, so a large one can wait for a replay.
        tolerated = 0 if self._model.reads_stems or lessons <= _QUICK_REPLAY else lessons // 200
        return loaded.is_behind or state.revised > tolerated

    def _needs_replay(self, loaded: _Loaded | None, owner: str) -> bool:
        if loaded is None or loaded.state.head.epoch != loaded.seen.epoch:
            return True
        state, site = loaded.state, self._loaded.get(SITE)
        if owner != SITE and site and site.state.base != state.base:
            return True
        overdue = state.provisional > 8 + sum(state.memory.lessons.values()) // 5
        return overdue or self._is_wrong(loaded, None)

    def _replay(self, owner: str, site: Snapshot | None) -> Snapshot:
        head, positions = self._ledger.replay_order(owner)
        memory = Memory(site.memory if site else None, len(positions))
        labels = self._ledger.counts(owner).get(owner, {})
        memory.lessons = dict.fromkeys(sorted(labels), 0)  # so that categories are known at once
        self._learn(memory, positions)
        memory.lessons = {label: count for label, count in memory.lessons.items() if count}
        return Snapshot(memory, self._model.parameters, head, site.base if site else head.position)

    def _learn(self, memory: Memory, positions: Sequence[int]) -> None:
        for label, data in self._ledger.features(positions):
            try:
                features = unpack(data)
            except ValueError:
                problem = f"a lesson in the ledger {self._ledger.database.name} is damaged"
                raise StoreError(f"{problem}; run `spamfilter restore --force BACKUP`") from None
            self._model.learn(memory, features, label)

    def _name(self, owner: str) -> str:
        return f"{snapshot.FOLDER}/{_file_stem(owner)}.{self._model.name}"

    def _path(self, owner: str) -> str:
        return self._folder.path(self._name(owner))


def _file_stem(owner: str) -> str:
    """A user's name is never a path."""
    return "site" if owner == SITE else "user-" + xxh3_128_hexdigest(owner.encode())


def _fits(reflected: Head, ledger: Head) -> bool:
    return reflected.id == ledger.id and reflected.position <= ledger.position
