"""How far one owner's model has come, and what that owner may expect of it."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from spamfilter.config.owners import EVERYONE, SITE, Owner
from spamfilter.config.settings import Settings
from spamfilter.engine import policy
from spamfilter.engine.overview import Overview
from spamfilter.features import record
from spamfilter.models import HeldOut, Model, NearCopy
from spamfilter.store.store import Store

_FEW = 10  # held-out lessons


class Progress:
    def __init__(self, store: Store, settings: Settings, model: Model, owner: Owner) -> None:
        self._store = store
        self._settings = settings
        self._model = model
        self._owner = owner

    def whose_model(self) -> Owner:
        """Whose model judges this owner's mail: the site's, until they have their own lessons."""
        return self._owner if self._store.local.has_rows(self._owner) else SITE

    def status(self) -> dict[str, Any]:
        settings, owner = self._settings, self._owner
        return {
            "data_dir": settings.data_dir,
            "ledger": self._store.ledger.database.name,
            "config": settings.config or None,
            "model": self._model.name,
            "starter": (settings.starter or "shipped") if self._model.has_starter else None,
            "user": owner.user,
            "pool": settings.pool,
            **self._learned(),
            "needs": policy.lessons_needed(self.lessons(), settings),
        }

    def lessons(self) -> dict[str, int]:
        """By label, those in the model that judges this owner's mail."""
        with self._store.model(self._owner) as (model, _):
            return lessons_in(model, self._settings)

    def held_out(self) -> HeldOut:
        """The site's stand in for a user who has few, and in a pool, which has learned theirs."""
        with self._store.model(self._owner) as (model, _):
            own = model.held_out()
            site = model.base.held_out() if model.base else own
        return site if self._settings.pool or len(own.ham) < min(len(site.ham), _FEW) else own

    def near_copies(self, lessons: Iterable[bytes]) -> list[NearCopy]:
        """What each message, given by its lesson's features, is now a near copy of."""
        with self._store.model(self._owner) as (model, _):
            return [model.near_copy(record.unpack(features)) for features in lessons]

    def _learned(self) -> dict[str, Any]:
        own = Overview(self._store, self._owner).by_label()
        if not self._owner.is_site:
            return {"messages": own}
        users, theirs = Overview(self._store, EVERYONE).of_users()
        pooled = Counter(own)
        pooled.update(theirs if self._settings.pool else {})
        return {"messages": dict(pooled), "users": {"count": users, "messages": theirs}}


def lessons_in(model: Model, settings: Settings) -> dict[str, int]:
    """By label, with the site's. In a pool those include the user's, which count once."""
    own, site = Counter(model.lessons), Counter(model.base.lessons if model.base else {})
    return dict(sorted((own | site if settings.pool else own + site).items()))
