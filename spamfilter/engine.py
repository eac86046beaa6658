"""The one door to parsing, features, models and the store.

Every front end, and the public `Filter`, scores and teaches through here, so they cannot disagree.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self

from spamfilter import models
from spamfilter.errors import NotMailError, UsageError
from spamfilter.features import extract
from spamfilter.features.groups import Group
from spamfilter.mail import identity, message, stamp
from spamfilter.settings import Settings
from spamfilter.store.lessons import CHANGES, SITE, Known, Lesson, Origin, Outcome
from spamfilter.store.store import Store
from spamfilter.verdict import Verdict, decide, lessons_needed

__all__ = ["CHANGES", "SITE", "Engine", "Known", "Lesson", "Origin", "Outcome"]

_LONGEST_NAME = 254
_LONGEST_LABEL = 64
_KINDS = {Group.OPENING: "word", Group.FIELD: "header"}


class Engine:
    def __init__(self, settings: Settings, user: str | None = None) -> None:
        """`user` is whom calls are for when they name nobody."""
        self.settings = settings
        self.model = models.by_name(settings.model)
        self.store = Store(settings.data_dir, settings.ledger, self.model, settings.max_lessons)
        self._default_owner = SITE
        self._default_owner = self.owner(user)

    def owner(self, user: str | None) -> str:
        """The name that lessons are kept under: no letter case, no `+detail`, aliases followed."""
        if not user:
            return self._default_owner
        if not user.isprintable() or not user.strip() or len(user) > _LONGEST_NAME:
            raise UsageError(f"{user[:40]!r} is not a user name; use an address or a login name")
        name = user.strip().casefold()
        aliases = self.settings.aliases
        return _without_detail(aliases.get(name) or aliases.get(_without_detail(name)) or name)

    def classify(self, raw: bytes, *, user: str | None = None) -> Verdict:
        return self._verdicts([message.parse(raw)], user)[0]

    def classify_all(
        self, raws: Sequence[bytes], *, user: str | None = None
    ) -> list[tuple[Verdict, str | None]]:
        """Each one's verdict, and why it is not mail if it is not.

        Taking each step for many messages at a time keeps the processor's caches warm.
        """
        messages = [*map(message.parse, raws)]
        problems = map(identity.why_not_mail, raws, messages)
        return list(zip(self._verdicts(messages, user), problems, strict=True))

    def _verdicts(self, messages: Sequence[message.Message], user: str | None) -> list[Verdict]:
        stemmed = self.model.reads_stems
        found = extract.extract(messages, keys=not stemmed, stemmed=stemmed)
        with self.store.replayer.memory(self.owner(user)) as memory:
            scores = [self.model.score(memory, features) for features in found]
            lessons = memory.all_lessons()
        return [decide(score, label, lessons, self.settings) for score, label in scores]

    def explain(
        self, raw: bytes, *, user: str | None = None, most: int | None = None
    ) -> list[tuple[str, float]]:
        """Named weights, strongest first. Without `most`, they add up to the score."""
        parsed, stemmed = message.parse(raw), self.model.reads_stems
        (features,) = extract.extract([parsed], keys=not stemmed, stemmed=stemmed)
        with self.store.replayer.memory(self.owner(user)) as memory:
            weights, others = self.model.weights(memory, features)
        names = (extract.stem_names if stemmed else extract.key_names)(parsed)
        evidence = [(name, weight) for name, weight in others.items() if weight]
        hashes = features.stems if stemmed else features.keys
        strongest = (-abs(weights)).argsort(kind="stable")[:most]
        hashes, weights = hashes[strongest], weights[strongest]
        for key, weight in zip(hashes.tolist(), weights.tolist(), strict=True):
            group, token = names[key]
            kind = _KINDS.get(group) or group.name.lower().replace("_", " ")
            if weight:
                evidence.append((f"{kind}: {token.decode(errors='replace')}", weight))
        return sorted(evidence, key=lambda item: -abs(item[1]))[:most]

    def prepare(
        self,
        raw: bytes,
        label: str | None,
        user: str | None = None,
        arrival: float | None = None,
        *,
        strict: bool = True,
    ) -> Lesson:
        """The lesson that `raw` would give; with no label, its retraction. Touches no store."""
        (lesson,) = self.prepare_all([(raw, label, arrival)], user, strict=strict)
        if isinstance(lesson, NotMailError):
            raise lesson
        return lesson

    def prepare_all(
        self,
        mail: Sequence[tuple[bytes, str | None, float | None]],
        user: str | None = None,
        *,
        strict: bool = True,
    ) -> list[Lesson | NotMailError]:
        """The same for each message, label and mailbox time.

        That time counts only where there is no `Received` field, since copying a folder resets it.
        """
        owner, messages = self.owner(user), [message.parse(raw) for raw, _, _ in mail]
        found = extract.extract(messages, keys=True, stemmed=True)
        lessons: list[Lesson | NotMailError] = []
        for (raw, label, arrival), parsed, features in zip(mail, messages, found, strict=True):
            if strict and (problem := identity.why_not_mail(raw, parsed)):
                lessons.append(NotMailError(f"not a mail message: {problem}"))
                continue
            lesson = Lesson(owner, identity.identity(parsed), None, None, "told", time.time())
            if label is not None:
                label = self.check_label(label)
                agreeing = (None, "spam" if label == "spam" else "ham")
                lesson = lesson._replace(
                    label=label,
                    arrival=identity.arrival(parsed) or arrival,
                    corrects=int(stamp.verdict_in(parsed.first) not in agreeing),
                    features=features.pack(),
                )
            lessons.append(lesson)
        return lessons

    def record(self, lessons: Sequence[Lesson]) -> list[Outcome]:
        """Commit lessons. The caller then calls `store.tidy`."""
        return self.store.record(lessons) if lessons else []

    def teach(self, raw: bytes, label: str | None, user: str | None = None) -> Outcome:
        return self.apply(self.prepare(raw, label, user))

    def apply(self, lesson: Lesson) -> Outcome:
        (outcome,) = self.record([lesson])
        if outcome in CHANGES:
            self.store.tidy(lesson.owner, replay=outcome == "forgotten")
        return outcome

    @contextmanager
    def in_bulk(self) -> Iterator[None]:
        """Keeps others from replaying a ledger that is about to change again."""
        with ExitStack() as stack:
            with suppress(OSError):  # writing the lessons will say what is wrong
                stack.enter_context(self.store.replayer.writing(wait=False))
            yield

    def counts(self, user: str | None = None) -> dict[str, int]:
        owner = self.owner(user)
        return {"spam": 0, "ham": 0, **self.store.local.counts(owner).get(owner, {})}

    def status(self, user: str | None = None) -> dict[str, Any]:
        owner, own = self.owner(user), self.counts(user)
        site = self.store.local.counts(SITE).get(SITE, {}) if owner else {}
        both = {label: own.get(label, 0) + site.get(label, 0) for label in {*own, *site}}
        return {
            "data_dir": self.settings.data_dir,
            "ledger": self.store.truth.database.name,
            "config": self.settings.config or None,
            "model": self.model.name,
            "user": owner or None,
            "messages": own,
            "needs": lessons_needed(both, self.settings),
        }

    @staticmethod
    def check_label(label: str) -> str:
        """A label goes into a header, where "yes" would trip rules that look for spam."""
        label = label.lower() if label.lower() in ("spam", "ham") else label
        if not (
            label.isprintable() and label == label.strip() and 0 < len(label) <= _LONGEST_LABEL
        ):
            raise UsageError(f"{label[:80]!r} is not a label; use a short name such as receipts")
        if "yes" in label.lower():
            raise UsageError(f"the label {label!r} holds 'yes', which spam rules match; rename it")
        return label

    @staticmethod
    def identify(raw: bytes) -> tuple[bytes, bool, str | None]:
        """Its identity, whether it is stamped as spam, and why it is not mail if it is not."""
        parsed = message.parse(raw)
        is_stamped = stamp.verdict_in(parsed.first) == "spam"
        return identity.identity(parsed), is_stamped, identity.why_not_mail(raw, parsed)

    @staticmethod
    def describe(raw: bytes) -> tuple[str, str]:
        """Sender and subject, for people."""
        parsed = message.parse(raw)
        return parsed.header(b"from")[:200], parsed.subject[:300]

    @staticmethod
    def text_of(raw: bytes) -> str:
        return message.content_of(message.parse(raw)).text

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _without_detail(name: str) -> str:
    local, at, domain = name.rpartition("@") if "@" in name else (name, "", "")
    return ((local.partition("+")[0] or local) + at + domain).casefold()
