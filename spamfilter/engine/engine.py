"""`Engine`: one store and its model. It is used through a few small interfaces.

`judging`, `teaching` and `rules` are bound to one owner, and cannot reach another's. `overview`
reads about one owner or everyone. `admin` is for the store as a whole. `directory` says which owner
a name means, `roster` whether there is such a user, and `reader` turns bytes into the `Mail` that
the others take.
"""

from typing import Self

from spamfilter import models
from spamfilter.config.directory import Directory
from spamfilter.config.owners import Owner, Scope
from spamfilter.config.settings import Settings
from spamfilter.engine.administration import Administration
from spamfilter.engine.judging import Judging, Scorer
from spamfilter.engine.overview import Overview
from spamfilter.engine.reader import Reader
from spamfilter.engine.roster import Roster
from spamfilter.engine.senders.rules import Rules
from spamfilter.engine.teaching import Teaching
from spamfilter.models.starter import files
from spamfilter.store.history import History
from spamfilter.store.store import Store


class Engine:
    def __init__(
        self, settings: Settings, user: str | None = None, *, has_keeper: bool = False
    ) -> None:
        """`user` is the flag `--user`. With `has_keeper`, a separate process does the replays."""
        self.settings = settings
        model = _model_of(settings)
        self._store = Store(settings, model, has_keeper=has_keeper)
        self._scorer = Scorer(model)
        self.folder = self._store.folder  # front ends keep their own files in it
        self.directory = Directory(settings, user)
        self.owner = self.directory.default
        self.roster = Roster(self._store, settings, self.directory)
        self.reader = Reader(self._store, settings, model)
        self.admin = Administration(self._store)

    def judging(self, owner: Owner) -> Judging:
        return Judging(self._store, self.settings, self._scorer, self.directory, owner)

    def teaching(self, owner: Owner) -> Teaching:
        return Teaching(self._store, self.settings, owner)

    def rules(self, owner: Owner) -> Rules:
        return Rules(self._store, self.settings, self.directory, owner)

    def overview(self, scope: Scope) -> Overview:
        return Overview(self._store, scope)

    def history(self, scope: Scope, *, patience: int = 60) -> History:
        return History(self.folder, self.settings, scope, patience)

    def close(self) -> None:
        """Release the store. The engine reopens it if it is used again."""
        self.reader.close()
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _model_of(settings: Settings) -> models.Model:
    if settings.model != "default":
        return models.TextbookModel(settings.model)
    return models.DefaultModel(files.in_use(settings.starter), settings.meaning)
