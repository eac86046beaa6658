"""Verdicts for one owner, with their reasons, and what that owner may expect of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from spamfilter.config.directory import Directory
from spamfilter.config.owners import EVERYONE, SITE, Owner
from spamfilter.config.settings import Settings
from spamfilter.engine import explaining, policy
from spamfilter.engine.examining import Mail
from spamfilter.engine.overview import Overview
from spamfilter.engine.senders import sender_facts
from spamfilter.mail import stamp
from spamfilter.models import HeldOut, Model, Score
from spamfilter.models.knowledge import Knowledge
from spamfilter.store.store import Store
from spamfilter.verdict import Envelope, Explanation, Verdict

_BARE = Envelope()
_FEW = 10  # held-out lessons
Decided = tuple[Verdict, dict[str, float], Score]


class Scorer:
    """Scores mail, and caches the last score, since a message's recipients often share a model."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._last: tuple[Mail, tuple[Knowledge, int], Score] | None = None

    def score(self, knowledge: Knowledge, mail: Mail) -> Score:
        question = knowledge, sum(knowledge.all_lessons().values())
        if not (self._last and self._last[0] is mail and self._last[1] == question):
            score = self.model.score(knowledge, mail.features, mail.message, mail.content)
            self._last = mail, question, score
        return self._last[2]


class Judging:
    def __init__(
        self, store: Store, settings: Settings, scorer: Scorer, directory: Directory, owner: Owner
    ) -> None:
        self._store = store
        self._settings = settings
        self._scorer, self._model = scorer, scorer.model
        self._directory = directory
        self._owner = owner

    def classify(self, mail: Mail, envelope: Envelope = _BARE) -> Verdict:
        return self._decide([mail], envelope)[0][0]

    def classify_all(self, mails: Sequence[Mail]) -> list[Verdict]:
        return [verdict for verdict, _, _ in self._decide(mails, _BARE)]

    def explain(
        self, mail: Mail, envelope: Envelope = _BARE, *, most: int | None = None
    ) -> Explanation:
        """With `most`, the evidence is cut short, and no longer adds up to the score."""
        with self._store.replayer.knowledge(self._owner) as (knowledge, _):
            ((_, added, score),) = self._decide([mail], envelope)
            weights = self._model.weights(knowledge, score)
        return explaining.named(mail, score, weights, added, self._model.reads_stems, most)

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
        with self._store.replayer.knowledge(self._owner) as (knowledge, _):
            return self._lessons(knowledge)

    def held_out(self) -> HeldOut:
        """The site's stand in for a user who has few, and in a pool, which has learned theirs."""
        with self._store.replayer.knowledge(self._owner) as (knowledge, _):
            own = self._model.held_out(knowledge)
            site = self._model.held_out(knowledge.base) if knowledge.base else own
        return site if self._settings.pool or len(own.ham) < min(len(site.ham), _FEW) else own

    def _learned(self) -> dict[str, Any]:
        own = Overview(self._store, self._owner).by_label()
        if not self._owner.is_site:
            return {"messages": own}
        users, theirs = Overview(self._store, EVERYONE).of_users()
        pooled = Counter(own)
        pooled.update(theirs if self._settings.pool else {})
        return {"messages": dict(pooled), "users": {"count": users, "messages": theirs}}

    def _decide(self, mails: Sequence[Mail], envelope: Envelope) -> list[Decided]:
        settings, owner = self._settings, self._owner
        with self._store.replayer.knowledge(owner) as (knowledge, is_whole):
            scores = [self._scorer.score(knowledge, mail) for mail in mails]
            lessons = self._lessons(knowledge) if is_whole else {}
        lookup = sender_facts.SenderLookup(
            self._store.local, settings, self._directory, owner, envelope
        )
        decided, has_starter = [], is_whole and self._model.has_starter
        for mail, found in zip(mails, scores, strict=True):
            known = lookup.facts(mail)
            verdict, added = policy.decide(found, lessons, settings, known, has_starter)
            if settings.trial:
                verdict = replace(verdict, is_trial=True)
            if mail.identities and mail.parser.secret:
                signature = stamp.signature(mail.parser.secret, mail.identities[0], verdict.verdict)
                verdict = replace(verdict, signature=signature, user=owner.user)
            decided.append((verdict, added, found))
        return decided

    def _lessons(self, knowledge: Knowledge) -> dict[str, int]:
        """Count lessons by label. With a pool, the site's include the user's, which count once."""
        both = knowledge.all_lessons()
        if not (self._settings.pool and knowledge.base):
            return both
        return {x: max(knowledge.lessons.get(x, 0), knowledge.base.lessons.get(x, 0)) for x in both}
