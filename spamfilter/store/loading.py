"""How readers get a model: its snapshot, with the ledger's later rows (the tail) learned on top.

Nothing here writes or replays. That is for a writer or the keeper; see replay.py.
"""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from spamfilter.config.owners import SITE
from spamfilter.errors import StoreError
from spamfilter.features.record import unpack
from spamfilter.models import Model, Taught
from spamfilter.store import snapshot
from spamfilter.store.ledger import Ledger, Mark, Unpooled
from spamfilter.store.snapshot import Snapshot
from spamfilter.system import heartbeat
from spamfilter.system.data_folder import DataFolder, signature

_LONGEST_TAIL = 256  # rows. More means bulk training, which ends in a replay.
_LOADED_USERS = 100  # each holds a file descriptor, or a copy of a small file


@dataclass
class Loaded:
    snapshot: Snapshot
    file: object  # the signature of the file that it came from
    is_saved: bool = True  # False for one that stands in
    seen: Mark | None = None  # the ledger, when the tail was last looked for
    tail: int = 0  # rows learned that the file lacks
    is_behind: bool = False  # the tail held what only a replay can learn
    unpooled: Unpooled = Unpooled()


class Loader:
    """`site` is the site's model, for a user's to lie on, and None when the site's is wanted."""

    def __init__(self, folder: DataFolder, ledger: Ledger, kind: Model, is_pooled: bool) -> None:
        self.kind = kind
        self.parameters = f"{kind.parameters} pooled 2" if is_pooled else kind.parameters
        self.lock = threading.RLock()  # for the models that are kept here, which learning changes
        self._folder = folder
        self._ledger = ledger
        self._is_pooled = is_pooled
        self._loaded: dict[str, Loaded] = {}

    def current(self, owner: str, mark: Mark, site: Snapshot | None) -> Loaded | None:
        """Like `load`, but from what is kept, where that still holds. The caller has the lock."""
        loaded = self._loaded.get(owner)
        file = signature(self._path(owner))
        if loaded and loaded.file == file and loaded.snapshot.mark.leads_to(mark):
            loaded.snapshot.model.put_on(site.model if site else None)
            if loaded.seen != mark:
                self._learn_tail(owner, loaded, mark)
        elif loaded := self.load(owner, site):
            self._keep(owner, loaded)
        return loaded

    def last(self, owner: str) -> Loaded | None:
        """What was current last, though its file may have gone."""
        return self._loaded.get(owner)

    def stand_in(self, owner: str, replayed: Snapshot) -> Loaded:
        """Keep a model that has no file, until one is written."""
        with self.lock:
            return self._keep(owner, Loaded(replayed, signature(self._path(owner)), False))

    def unload(self) -> None:
        with self.lock:
            self._loaded.clear()

    def load(self, owner: str, site: Snapshot | None) -> Loaded | None:
        """A new copy of the snapshot with its tail learned, or None if there is none that fits."""
        file = signature(self._path(owner))
        if not (found := self.saved(owner)):
            return None
        found.model.put_on(site.model if site else None)
        self._learn_tail(owner, loaded := Loaded(found, file), self._ledger.head().mark)
        return loaded

    def saved(self, owner: str) -> Snapshot | None:
        """The owner's snapshot, if it fits the ledger and the model."""
        found = snapshot.read(self._path(owner), self.kind, self.parameters)
        return found if found and found.mark.leads_to(self._ledger.head().mark) else None

    def name(self, owner: str) -> str:
        return f"{snapshot.FOLDER}/{snapshot.stem_of(owner)}{self.kind.name}"

    def lessons(self, owner: str, labels: Mapping[int, str | None]) -> Iterator[tuple[Taught, str]]:
        """Those of the positions that are still live, in the same order, with their senders."""
        for held in self._ledger.held(list(labels)):
            heartbeat.beat()
            try:
                features = unpack(held.features)
            except ValueError:
                problem = f"a lesson in the ledger {self._ledger.database.name} is damaged"
                raise StoreError(f"{problem}; run `spamfilter restore BACKUP`") from None
            acted = 0.0
            if held.owner == owner and held.origin != "left":
                # Repeating a lesson moves `decided` on, and must not overrule a later one.
                acted = min(held.decided, held.taught or held.decided)
            label = labels[held.position] or "ham"
            is_pooled = held.origin == "left" and self._is_pooled and owner != SITE
            yield Taught(features, label, acted, is_pooled), held.sender or ""

    def _learn_tail(self, owner: str, loaded: Loaded, mark: Mark) -> None:
        held, model = loaded.snapshot, loaded.snapshot.model
        rows = self._ledger.tail(owner, held.mark.position, _LONGEST_TAIL + 1)
        loaded.seen = mark
        if self._is_pooled and owner == SITE:
            loaded.unpooled = self._ledger.users_changes(held.pooled)
        if not rows or len(rows) > _LONGEST_TAIL:
            loaded.is_behind |= bool(rows)
            return
        labels = {position: label for position, _, label in rows}
        # Only a replay can forget a lesson, or show a new category the ham that came before it.
        usual = {"spam", "ham", *model.lessons, *(model.base.lessons if model.base else ())}
        loaded.is_behind |= not usual.issuperset(labels.values())
        for lesson, _ in self.lessons(owner, labels):
            model.learn(lesson)
        held.mark = held.mark._replace(position=max(labels))
        held.provisional += len(rows)
        held.revised += sum(revises for _, revises, _ in rows)
        loaded.tail += len(rows)

    def _keep(self, owner: str, loaded: Loaded) -> Loaded:
        if owner not in self._loaded and len(self._loaded) > _LOADED_USERS:
            del self._loaded[next(name for name in self._loaded if name != SITE)]
        self._loaded[owner] = loaded
        return loaded

    def _path(self, owner: str) -> str:
        return self._folder.path(self.name(owner))
