"""`Engine`. A `user` argument is any spelling of a name; an owner is the one that is stored."""

import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Self

from spamfilter import models, policy
from spamfilter.engine import explaining, standing
from spamfilter.engine.examining import Lens, Mail, Purpose
from spamfilter.engine.preferences import Preferences
from spamfilter.engine.teaching import Teaching, lesson_of
from spamfilter.errors import NotMailError, SpamfilterError, UsageError
from spamfilter.features.record import RECIPE
from spamfilter.helper import Helper, LostError
from spamfilter.mail import identity, limits, people, stamp
from spamfilter.models.knowledge import Knowledge
from spamfilter.settings import Settings
from spamfilter.starter import files
from spamfilter.store import notes
from spamfilter.store.lessons import SITE, Known, Lesson, Outcome
from spamfilter.store.memory import Memory, Whereabouts
from spamfilter.store.store import Store
from spamfilter.verdict import Envelope, Explanation, Verdict, log_odds

_LONGEST_NAME = 254
_NOTES_A_COUNT = 500
_BARE = Envelope()
Decided = tuple[Verdict, dict[str, float], models.Score]


class Engine:
    def __init__(
        self, settings: Settings, user: str | None = None, *, has_keeper: bool = False
    ) -> None:
        """`user` is whom calls are for when they name nobody. A keeper replays in its place."""
        self.settings = settings
        self._model = _model_of(settings)
        self._store = store = Store(settings, self._model, has_keeper=has_keeper)
        self._helper = Helper(Lens.examine)
        self._last: tuple[Mail, tuple[Knowledge, int], models.Score] | None = None
        self._default_owner = SITE
        self._default_owner = self.owner(user)
        self.folder = store.folder  # front ends keep their own files in it
        self.preferences = Preferences(store)
        self.recipe = f"{RECIPE} {settings.meaning}"  # mail is worth reading again if this changes
        # What the store does by itself, with no message in hand.
        self.follow, self.catch_up, self.lag = store.follow, store.catch_up, store.lag
        self.keep_following, self.verify = store.keep_following, store.verify
        self.backup, self.restore, self.erase = store.backup, store.restore, store.erase
        self.all_counts, self.corrections = store.local.counts, store.local.corrections
        self.has_model, self.listing = store.local.has_rows, store.local.listing
        self.undoing = store.local.undoing

    def owner(self, user: str | None) -> str:
        """The name that lessons are kept under: no letter case, no `+detail`, aliases followed."""
        if not user:
            return self._default_owner
        if not _is_name(user):
            raise UsageError(f"{user[:40]!r} is not a user name; use an address or a login name")
        name = user.strip().casefold()
        aliases = self.settings.aliases
        found = aliases.get(name) or aliases.get(people.without_detail(name)) or name
        return people.without_detail(found.casefold())

    def owner_for(self, envelope: Envelope) -> str:
        """A message has one stamp, so mail for several users gets the site's verdict."""
        if envelope.user is not None:
            return self.owner(envelope.user)
        owners = {self.owner(name if _is_name(name) else None) for name in envelope.recipients}
        return owners.pop() if len(owners) == 1 else self.owner(None)

    def ledger_id(self) -> str:
        """It changes with `restore`, and is empty while there is no ledger."""
        return self._store.local.head().mark.id

    def lens(self, purpose: Purpose) -> Lens:
        head, name = self._store.local.head(), self.settings.meaning
        meaning = (name, self.folder.root) if name else None
        return Lens(purpose, self._model.reads_stems, head.began == 1, head.secret, meaning)

    def examine(self, raw: bytes, purpose: Purpose = Purpose.SCORE) -> Mail:
        return self.lens(purpose).examine([raw])[0]

    def examine_apart(self, raws: Sequence[bytes], purpose: Purpose) -> list[Mail]:
        """In a helper, for one thread at a time. What it cannot read in time has a `problem`."""
        lens = self.lens(purpose)
        try:
            mails: list[Mail] = self._helper(lens, [raw[: limits.MESSAGE_BYTES] for raw in raws])
        except LostError as error:
            if len(raws) > 1:
                return [self.examine_apart([raw], purpose)[0] for raw in raws]
            return [lens.examine([b""])[0]._replace(problem=str(error), identities=())]
        return mails

    def classify(self, mail: Mail | bytes, envelope: Envelope = _BARE) -> Verdict:
        mail = self.examine(mail, Purpose.STAMP) if isinstance(mail, bytes) else mail
        return self.classify_all([mail], envelope)[0]

    def classify_all(self, mails: Sequence[Mail], envelope: Envelope = _BARE) -> list[Verdict]:
        return [verdict for verdict, _, _ in self._decide(mails, envelope)]

    def explain(
        self, mail: Mail, envelope: Envelope = _BARE, *, most: int | None = None
    ) -> Explanation:
        """With `most`, the evidence is cut short, and no longer adds up to the score."""
        with self._store.replayer.knowledge(self.owner_for(envelope)) as (knowledge, _):
            ((_, added, score),) = self._decide([mail], envelope)
            weights = self._model.weights(knowledge, score)
        return explaining.named(mail, score, weights, added, self._model.reads_stems, most)

    def is_always_accepted(self, recipient: str) -> bool:
        return standing.is_always_accepted(self.settings, recipient)

    def _decide(self, mails: Sequence[Mail], envelope: Envelope) -> list[Decided]:
        owner = self.owner_for(envelope)
        with self._store.replayer.knowledge(owner) as (knowledge, is_whole):
            scores = [self._score(knowledge, mail) for mail in mails]
            lessons = self._lessons(knowledge) if is_whole else {}
        inquiry = standing.Inquiry(self._store.local, self.settings, owner, envelope)
        decided, has_starter = [], is_whole and self._model.has_starter
        for mail, found in zip(mails, scores, strict=True):
            known = inquiry.standing(mail)
            verdict, added = policy.decide(found, lessons, self.settings, known, has_starter)
            if self.settings.trial:
                verdict = replace(verdict, is_trial=True)
            if mail.identities and mail.lens.secret:
                signature = stamp.signature(mail.lens.secret, mail.identities[0], verdict.verdict)
                verdict = replace(verdict, signature=signature)
            decided.append((verdict, added, found))
        return decided

    def _lessons(self, knowledge: Knowledge) -> dict[str, int]:
        """With a pool, a user's own are among the site's, and must not count twice."""
        both = knowledge.all_lessons()
        if not (self.settings.pool and knowledge.base):
            return both
        return {x: max(knowledge.lessons.get(x, 0), knowledge.base.lessons.get(x, 0)) for x in both}

    def _score(self, knowledge: Knowledge, mail: Mail) -> models.Score:
        """The last is remembered: most of a message's many recipients share one model."""
        question = knowledge, sum(knowledge.all_lessons().values())
        if not (self._last and self._last[0] is mail and self._last[1] == question):
            score = self._model.score(knowledge, mail.features, mail.subject, mail.content)
            self._last = mail, question, score
        return self._last[2]

    def terms(self, text: str) -> set[object]:
        """The text's words, in a form in which those that the model holds the same are equal."""
        return explaining.terms(text, stemmed=self._model.reads_stems)

    def lesson(
        self, mail: Mail, label: str | None, user: str | None = None, arrival: float | None = None
    ) -> Lesson:
        """What teaching it would record; with no label, its retraction. Touches no store.

        `arrival` counts only where there is no `Received` field, since copying a folder resets it.
        """
        return lesson_of(mail, label, self.owner(user), arrival, self.settings.meaning)

    def teach(self, mail: Mail | bytes, label: str | None, user: str | None = None) -> Outcome:
        mail = self.examine(mail, Purpose.TEACH) if isinstance(mail, bytes) else mail
        if mail.problem:
            raise NotMailError(f"not a mail message: {mail.problem}")
        (outcome,) = self.record([self.lesson(mail, label, user)])
        return "known" if outcome == "refreshed" else outcome

    def notes_of_sent(
        self, mail: Mail, user: str | None, recipients: tuple[str, ...] = ()
    ) -> list[notes.Note]:
        """Whom a message of the user's own went to, for `note_sent`. Touches no store."""
        when = min(identity.date(mail.message) or mail.arrival or math.inf, time.time())
        return standing.notes_of_sent(mail, self.owner(user), when, recipients)

    def note_sent(self, some: Sequence[notes.Note]) -> None:
        before = self._store.local.head().mark.position
        if some and self._store.note(some, if_later=True):
            # Counting takes time in proportion to the notes, so it is done only now and then.
            is_due = (
                before // _NOTES_A_COUNT != self._store.local.head().mark.position // _NOTES_A_COUNT
            )
            for owner in {note.owner for note in some} if is_due or len(some) > 200 else ():
                for kind in standing.BOUNDED_KINDS:
                    notes.drop_oldest(self._store.truth, owner, kind, self.settings.max_lessons)

    def fetch_meaning(self, seconds: int = 600) -> str | None:
        """Fetch the sentence model if there is none yet. Returns the trouble, if any."""
        if not self.settings.meaning:
            return None
        from spamfilter.engine import sentences

        try:  # apart, since the libraries start threads and a daemon will fork
            with closing(Helper(sentences.fetch)) as helper:
                helper(self.settings.meaning, self.folder, seconds=seconds)
        except LostError:
            return f"fetching the sentence model {self.settings.meaning} took too long; try again"
        except SpamfilterError as error:
            return str(error)
        return None

    def verify_meaning(self) -> None:
        from spamfilter.engine import sentences

        sentences.verify(self.settings.meaning, self.folder.root)

    def record(self, lessons: Sequence[Lesson]) -> list[Outcome]:
        with self.teaching() as teaching:
            return teaching.record(lessons)

    def teaching(self) -> Teaching:
        return Teaching(self._store)

    def known(self, owner: str, *identities: bytes) -> Known | None:
        return self._store.local.known(owner, *identities)

    def whereabouts(self, messages: Sequence[tuple[str, bytes]]) -> list[list[Whereabouts]]:
        """For each owner and identity, where it is in each mailbox whose folders were looked at."""
        with closing(Memory.if_any(self.folder)) as memory:
            return memory.attend(lambda: [memory.whereabouts(*each) for each in messages])

    def tidy(self, owner: str = SITE) -> None:
        """Write the owner's snapshot, if that is due."""
        self._store.replayer.tidy(owner)

    def rebuild(self, user: str | None = None) -> None:
        self._store.follow()
        self._store.tidy(self.owner(user), replay=True, must_succeed=True)

    def write_starter(self, path: str) -> int:
        from spamfilter.engine import sharing

        return sharing.write_starter(self._store, self.settings.starter, self.owner(None), path)

    def counts(self, user: str | None = None) -> dict[str, int]:
        owner = self.owner(user)
        return {"spam": 0, "ham": 0, **self.all_counts(owner).get(owner, {})}

    def status(self, user: str | None = None) -> dict[str, Any]:
        owner, own = self.owner(user), self.counts(user)
        with self._store.replayer.knowledge(owner) as (knowledge, _):
            both = self._lessons(knowledge)
            threshold = self.preferences.thresholds(owner).get("spam_threshold")
            required = log_odds(threshold or self.settings.spam_threshold)
            caught = self._model.expected_catch(knowledge, required)
        needs = policy.lessons_needed(both, self.settings)
        caught = None if any(needs.values()) else caught
        return {
            "data_dir": self.settings.data_dir,
            "ledger": self._store.truth.database.name,
            "config": self.settings.config or None,
            "model": self._model.name,
            "starter": (self.settings.starter or "shipped") if self._model.has_starter else None,
            "user": owner or None,
            "messages": own,
            "needs": needs,
            "expected_catch": caught,
            "advice": policy.advice(both, caught),
        }

    def close(self) -> None:
        """It opens again if it is used again."""
        self._helper.close()
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _model_of(settings: Settings) -> models.Model:
    if settings.model != "default":
        return models.TextbookModel(settings.model)
    return models.DefaultModel(files.world(settings.starter), settings.meaning)


def _is_name(user: str) -> bool:
    return user.isprintable() and bool(user.strip()) and len(user) <= _LONGEST_NAME
