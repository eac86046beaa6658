"""The one path from a message's bytes to its verdict. Every front end calls `Scanner.scan`.

    bytes -> reader -> Mail -> model -> Score ------+
        DNS -> lookups -^                           |
                        |                           +-> policy -> Verdict
                        +-> SenderLookup -> facts --+
    Envelope, ledger -----------^

A caller that has had the message read already, in a helper or in a batch, gives the `Mail`. It has
then had the look-ups made too, if the mail is new.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from spamfilter.config import SiteThresholds
from spamfilter.config.directory import Directory
from spamfilter.config.owners import SITE, Owner
from spamfilter.config.settings import Settings
from spamfilter.engine import policy
from spamfilter.engine.facts import Mail, Purpose
from spamfilter.engine.lookups import Lookups
from spamfilter.engine.progress import lessons_in
from spamfilter.engine.reader import Reader
from spamfilter.engine.senders.sender_facts import SenderLookup
from spamfilter.lookups.findings import Findings, MessageBytes
from spamfilter.mail import stamp
from spamfilter.models import Model, Score
from spamfilter.models.explanation import Explanation, Weight
from spamfilter.store.store import Store
from spamfilter.verdict import BY_THRESHOLDS, Envelope, Reason, Thresholds, Verdict, mildest

_BARE = Envelope()
_MOST_MARKS = 35  # which fill a header's line


class Scan(NamedTuple):
    mail: Mail | Exception  # or why it has no score
    envelope: Envelope
    owner: Owner  # whose verdict it is
    verdict: Verdict
    score: Score | None = None
    adjustments: Sequence[Weight] = ()  # the policy's, to that score
    model: Owner = SITE  # whose model gave it: the site's, until the owner has lessons
    identity: bytes = b""  # under which the owner's lesson about it is kept, or would be
    seconds: float = 0
    each: "tuple[Scan, ...]" = ()  # every recipient's own, if this one stamp serves several
    findings: Findings = ()  # those that counted: our own, and a trusted server's
    rule: str = ""  # the name of the sender rule that holds for it

    @property
    def is_weighed(self) -> bool:
        """Whether other thresholds could have given it another verdict."""
        copy = self.score.near_copy if self.score else 0
        follows_a_copy = copy > 0 if self.verdict.verdict == "spam" else copy < 0
        return self.verdict.reason in BY_THRESHOLDS and not follows_a_copy

    def explanation(self, most: int | None = None) -> Explanation:
        """With `most`, the evidence is cut short, and no longer adds up to the score."""
        if self.each:
            given = (x for x in self.each if x.verdict.score == self.verdict.score)
            return next(given).explanation(most)
        if self.score is None:
            return Explanation([], [])
        return self.score.grounds.explain(most).plus([*self.adjustments])


class Scanner:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        directory: Directory,
        reader: Reader,
        lookups: Lookups,
        site: SiteThresholds,
    ) -> None:
        self._site = site
        self._store = store
        self._settings = settings
        self._directory = directory
        self._reader = reader
        self._lookups = lookups
        self._last: dict[tuple[Mail, Model, int], Score] = {}

    def scan(self, message: bytes | Mail, envelope: Envelope = _BARE) -> Scan:
        """The verdict of the envelope's owner, or else the mildest of its recipients'."""
        mail = self._reader.examine(message) if isinstance(message, bytes) else message
        if isinstance(message, bytes):
            self._lookups.wait_for([(mail, MessageBytes([message]))], envelope)
        scans = [self.scan_batch([mail], own)[0] for own in self.for_each_person(envelope)]
        return self.together(scans, envelope)

    def for_each_person(self, envelope: Envelope) -> list[Envelope]:
        """An envelope for each owner whom the message is for. This may wait for Postfix."""
        if envelope.owner is not None:
            return [envelope]
        found = self._directory.recipients(envelope.recipients)
        found = found or {self._directory.default: [*envelope.recipients]}
        return [replace(envelope, owner=owner, recipients=(*to,)) for owner, to in found.items()]

    def scan_batch(self, mails: Sequence[Mail], envelope: Envelope) -> list[Scan]:
        """The work of `scan` for the envelope's one owner. A batch shares its look at the store."""
        settings, ledger, started = self._settings, self._store.local, time.perf_counter()
        owner = self._directory.default if envelope.owner is None else envelope.owner
        with self._store.model(owner) as (model, is_whole):
            lessons = lessons_in(model, settings) if is_whole else {}
            scores = [self._score(model, mail) for mail in mails]
            whose = SITE if model.base is None else owner
        # All evidence from outside the message joins here, as `SenderFacts`.
        lookup = SenderLookup(ledger, settings, self._directory, self._lookups, owner, envelope)
        thresholds, scans = Thresholds(**self._site.now() | lookup.own_thresholds()), []
        for mail, score in zip(mails, scores, strict=True):
            known = lookup.facts(mail)
            has_starter = is_whole and model.has_starter
            verdict, added = policy.decide(score, lessons, settings, thresholds, known, has_starter)
            verdict = self._signed(verdict, mail, owner)
            identity, spent = self._identity(mail, owner), time.perf_counter() - started
            how = score, added, whose, identity, spent
            facts = known.findings, known.ruled_by
            scans.append(Scan(mail, envelope, owner, verdict, *how, (), *facts))
        return scans

    def together(self, scans: list[Scan], envelope: Envelope) -> Scan:
        """One stamp for several people, which names none of them."""
        if len(scans) == 1:
            return scans[0]
        mail, verdict = scans[0].mail, mildest([scan.verdict for scan in scans])
        exempt = [scan.owner for scan in scans if scan.verdict.reason is Reason.EXEMPT]
        if isinstance(mail, Mail) and self._settings.sieve and 0 < len(exempt) < len(scans):
            verdict = replace(verdict, exempt=" ".join(map(mail.exemption, exempt[:_MOST_MARKS])))
        owner, seconds = self._directory.default, sum(scan.seconds for scan in scans)
        return Scan(
            mail,
            envelope,
            owner,
            verdict,
            seconds=seconds,
            each=(*scans,),
            findings=scans[0].findings,
        )

    def _score(self, model: Model, mail: Mail) -> Score:
        """The last score is kept, since a message's recipients often share a model."""
        lessons = sum(sum(layer.lessons.values()) for layer in (model, model.base) if layer)
        if (question := (mail, model, lessons)) not in self._last:
            self._last = {question: model.score(mail.tokens)}
        return self._last[question]

    def _signed(self, verdict: Verdict, mail: Mail, owner: Owner) -> Verdict:
        if self._settings.trial or mail.new_fields:
            verdict = replace(verdict, is_trial=self._settings.trial, found=(*mail.new_fields,))
        if not (mail.identities and mail.secret):
            return verdict
        signature = stamp.signature(mail.secret, mail.identities[0], verdict.verdict)
        return replace(verdict, signature=signature, user=owner.user)

    def _identity(self, mail: Mail, owner: Owner) -> bytes:
        if mail.purpose < Purpose.RECORD or not mail.identities:
            return b""
        known = self._store.local.known(owner, *mail.identities) if mail.identities[1:] else None
        return known.identity if known else mail.identities[0]
