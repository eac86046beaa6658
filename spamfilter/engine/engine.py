"""`Engine`. A `user` argument is any spelling of a name; an owner is the one that is stored."""

import time
from collections.abc import Sequence
from typing import Any, Self

from spamfilter import models, policy
from spamfilter.engine import explaining
from spamfilter.engine.examining import Lens, Mail, Purpose
from spamfilter.engine.teaching import Teaching
from spamfilter.errors import NotMailError, UsageError
from spamfilter.settings import Settings
from spamfilter.store.lessons import SITE, Known, Lesson, Outcome
from spamfilter.store.store import Store
from spamfilter.verdict import Envelope, Verdict

_LONGEST_NAME = 254
_LONGEST_LABEL = 64
_BARE = Envelope()


class Engine:
    def __init__(
        self, settings: Settings, user: str | None = None, *, has_keeper: bool = False
    ) -> None:
        """`user` is whom calls are for when they name nobody. A keeper replays in its place."""
        self.settings = settings
        self._model = models.by_name(settings.model)
        self._store = store = Store(settings, self._model, has_keeper=has_keeper)
        self._default_owner = SITE
        self._default_owner = self.owner(user)
        self.folder = store.folder  # front ends keep their own files in it
        # What the store does by itself, with no message in hand.
        self.follow, self.catch_up, self.lag = store.follow, store.catch_up, store.lag
        self.keep_following, self.verify = store.keep_following, store.verify
        self.backup, self.restore, self.erase = store.backup, store.restore, store.erase
        self.all_counts, self.corrections = store.local.counts, store.local.corrections
        self.has_model = store.local.has_rows

    def owner(self, user: str | None) -> str:
        """The name that lessons are kept under: no letter case, no `+detail`, aliases followed."""
        if not user:
            return self._default_owner
        if not _is_name(user):
            raise UsageError(f"{user[:40]!r} is not a user name; use an address or a login name")
        name = user.strip().casefold()
        aliases = self.settings.aliases
        return _without_detail(aliases.get(name) or aliases.get(_without_detail(name)) or name)

    def owner_for(self, envelope: Envelope) -> str:
        """A message has one stamp, so mail for several users gets the site's verdict."""
        if envelope.user is not None:
            return self.owner(envelope.user)
        owners = {self.owner(name if _is_name(name) else None) for name in envelope.recipients}
        return owners.pop() if len(owners) == 1 else self.owner(None)

    def lens(self, purpose: Purpose) -> Lens:
        began = self._store.local.head().began if purpose is Purpose.TEACH else 0
        return Lens(purpose, self._model.reads_stems, began == 1)

    def examine(self, raw: bytes, purpose: Purpose = Purpose.SCORE) -> Mail:
        return self.lens(purpose).examine([raw])[0]

    def classify(self, mail: Mail | bytes, envelope: Envelope = _BARE) -> Verdict:
        mail = self.examine(mail) if isinstance(mail, bytes) else mail
        return self.classify_all([mail], envelope)[0]

    def classify_all(self, mails: Sequence[Mail], envelope: Envelope = _BARE) -> list[Verdict]:
        with self._store.replayer.knowledge(self.owner_for(envelope)) as knowledge:
            scores = [self._model.score(knowledge, mail.features) for mail in mails]
            lessons = knowledge.all_lessons()
        return [policy.decide(score, label, lessons, self.settings) for score, label in scores]

    def explain(
        self, mail: Mail, envelope: Envelope = _BARE, *, most: int | None = None
    ) -> explaining.Evidence:
        """Named weights, strongest first. Without `most`, they add up to the score."""
        with self._store.replayer.knowledge(self.owner_for(envelope)) as knowledge:
            found = self._model.weights(knowledge, mail.features)
        return explaining.named(mail, *found, stemmed=self._model.reads_stems, most=most)

    def terms(self, text: str) -> set[object]:
        """The text's words, in a form in which those that the model holds the same are equal."""
        return explaining.terms(text, stemmed=self._model.reads_stems)

    def lesson(
        self, mail: Mail, label: str | None, user: str | None = None, arrival: float | None = None
    ) -> Lesson:
        """What teaching it would record; with no label, its retraction. Touches no store.

        `arrival` counts only where there is no `Received` field, since copying a folder resets it.
        """
        own, *former = mail.identities
        lesson = Lesson(self.owner(user), own, None, None, "told", time.time(), former=(*former,))
        if label is None:
            return lesson
        label = check_label(label)
        return lesson._replace(
            label=label,
            arrival=mail.arrival or arrival,
            corrects=int(mail.stamped not in (None, "spam" if label == "spam" else "ham")),
            features=mail.features.pack(),
        )

    def teach(self, raw: bytes, label: str | None, user: str | None = None) -> Outcome:
        mail = self.examine(raw, Purpose.TEACH)
        if mail.problem:
            raise NotMailError(f"not a mail message: {mail.problem}")
        return self.record([self.lesson(mail, label, user)])[0]

    def record(self, lessons: Sequence[Lesson]) -> list[Outcome]:
        with self.teaching() as teaching:
            return teaching.record(lessons)

    def teaching(self) -> Teaching:
        return Teaching(self._store)

    def known(self, owner: str, *identities: bytes) -> Known | None:
        return self._store.local.known(owner, *identities)

    def tidy(self, owner: str = SITE) -> None:
        """Write the owner's snapshot, if that is due."""
        self._store.replayer.tidy(owner)

    def rebuild(self) -> None:
        self._store.follow()
        self._store.tidy(self.owner(None), replay=True, must_succeed=True)

    def counts(self, user: str | None = None) -> dict[str, int]:
        owner = self.owner(user)
        return {"spam": 0, "ham": 0, **self.all_counts(owner).get(owner, {})}

    def status(self, user: str | None = None) -> dict[str, Any]:
        owner, own = self.owner(user), self.counts(user)
        site = self.all_counts(SITE).get(SITE, {}) if owner else {}
        both = {label: own.get(label, 0) + site.get(label, 0) for label in {*own, *site}}
        return {
            "data_dir": self.settings.data_dir,
            "ledger": self._store.truth.database.name,
            "config": self.settings.config or None,
            "model": self._model.name,
            "user": owner or None,
            "messages": own,
            "needs": policy.lessons_needed(both, self.settings),
        }

    def close(self) -> None:
        """It opens again if it is used again."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_label(label: str) -> str:
    """A label goes into a header, where "yes" would trip rules that look for spam."""
    label = label.lower() if label.lower() in ("spam", "ham") else label
    if not (label.isprintable() and label == label.strip() and 0 < len(label) <= _LONGEST_LABEL):
        raise UsageError(f"{label[:80]!r} is not a label; use a short name such as receipts")
    if "yes" in label.lower():
        raise UsageError(f"the label {label!r} holds 'yes', which spam rules match; rename it")
    return label


def _is_name(user: str) -> bool:
    return user.isprintable() and bool(user.strip()) and len(user) <= _LONGEST_NAME


def _without_detail(name: str) -> str:
    local, at, domain = name.rpartition("@") if "@" in name else (name, "", "")
    return ((local.partition("+")[0] or local) + at + domain).casefold()
