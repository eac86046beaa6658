"""`Engine`: one store and its model. It is used through a few small interfaces.

`scanner` takes a message to its verdict, `reader` turns bytes into the `Mail` that all take, and
`lookups` adds what DNS says of new mail.
`teaching`, `rules` and `progress` are bound to one owner, and cannot reach another's. `overview`
and `history` are about one owner or everyone. `admin` is for the store as a whole. `directory` says
which owner a name means, and `roster` whether there is such a user.
"""

from typing import Self

from spamfilter import models
from spamfilter.config import SiteThresholds
from spamfilter.config.directory import Directory
from spamfilter.config.owners import Owner, Scope
from spamfilter.config.settings import Settings
from spamfilter.engine.administration import Administration
from spamfilter.engine.lookups import Lookups
from spamfilter.engine.overview import Overview
from spamfilter.engine.progress import Progress
from spamfilter.engine.reader import Reader
from spamfilter.engine.roster import Roster
from spamfilter.engine.scanner import Scanner
from spamfilter.engine.senders.rules import Rules
from spamfilter.engine.teaching import Teaching
from spamfilter.store.history import History
from spamfilter.store.store import Store
from spamfilter.verdict import Thresholds


class Engine:
    def __init__(
        self, settings: Settings, user: str | None = None, *, has_keeper: bool = False
    ) -> None:
        """`user` is the flag `--user`. With `has_keeper`, a separate process does the replays."""
        self.settings = settings
        self._model = models.chosen(settings)
        self._store = Store(settings, self._model, has_keeper=has_keeper)
        self.words = self._model.words
        self.folder = self._store.folder  # front ends keep their own files in it
        self.directory = Directory(settings, user)
        self.owner = self.directory.default
        self.roster = Roster(self._store, settings, self.directory)
        self.reader = Reader(self._store, settings, self._model)
        self.lookups = Lookups(settings)
        self._site = SiteThresholds(settings)
        helpers = self.directory, self.reader, self.lookups, self._site
        self.scanner = Scanner(self._store, settings, *helpers)
        self.admin = Administration(self._store)

    def progress(self, owner: Owner) -> Progress:
        return Progress(self._store, self.settings, self._model, owner)

    def teaching(self, owner: Owner) -> Teaching:
        return Teaching(self._store, self.settings, owner)

    def rules(self, owner: Owner) -> Rules:
        return Rules(self._store, self.settings, self.directory, owner)

    def thresholds(self, owner: Owner) -> Thresholds:
        """Those in force: the owner's own, or else the site's."""
        own = {} if owner.is_site else self.rules(owner).thresholds()
        return Thresholds(**self._site.now() | own)

    def overview(self, scope: Scope) -> Overview:
        return Overview(self._store, scope)

    def history(self, scope: Scope, *, patience: int = 60) -> History:
        return History(self.folder, self.settings, scope, patience)

    def before_fork(self) -> None:
        """A connection to a database cannot cross a fork. Models that are loaded can, and stay."""
        self.reader.close()
        self._store.disconnect()

    def close(self) -> None:
        """Release the store. The engine reopens it if it is used again."""
        self.reader.close()
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
