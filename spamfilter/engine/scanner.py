"""Scoring a message that is passing through, and reporting what became of it.

Trouble with scoring never stops mail: it goes on as Unsure, and the cause goes to the log.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from spamfilter.config.owners import Owner
from spamfilter.engine import Engine, Mail, Purpose, is_always_accepted
from spamfilter.engine.recorder import Recorder
from spamfilter.errors import is_bug
from spamfilter.store.history import SIEVE, Entry
from spamfilter.system import logs
from spamfilter.system.counters import Counters
from spamfilter.verdict import Envelope, Verdict, mildest, unscored

_CERTAIN = ("blocked", "gtube")  # reasons that are above any `reject_threshold`
_MOST_MARKS = 35  # which fill a header's line
_LAST_ROWS = 120  # seconds that a command waits for the history to be written


class Scan(NamedTuple):
    via: str  # the front end
    mail: Mail | Exception  # or why it has no score
    envelope: Envelope
    owner: Owner  # whose verdict it is
    verdict: Verdict
    seconds: float
    each: "tuple[Scan, ...]" = ()  # every recipient's own, if this one stamp serves several


class Scanner:
    def __init__(self, engine: Engine, counters: Counters, recorder: Recorder | None) -> None:
        self.engine = engine
        self.counters = counters
        self.recorder = recorder

    @property
    def purpose(self) -> Purpose:
        return Purpose.RECORD if self.recorder and self.recorder.is_wanted() else Purpose.STAMP

    def scan(
        self, via: str, mail: Mail | Exception, envelope: Envelope, owner: Owner, started: float
    ) -> Scan:
        """`started` is on the clock of `time.perf_counter`."""
        try:
            if isinstance(mail, Exception):
                raise mail
            verdict = self.engine.judging(owner).classify(mail, envelope)
        except Exception as error:
            return self.give_up(via, error, envelope)._replace(owner=owner)
        return Scan(via, mail, envelope, owner, verdict, time.perf_counter() - started)

    def for_all(self, scans: list[Scan], envelope: Envelope) -> Scan:
        """One stamp for several people, which names none of them."""
        if len(scans) == 1:
            return scans[0]
        verdict, seconds = mildest([x.verdict for x in scans]), sum(x.seconds for x in scans)
        first, exempt = scans[0], [x.owner for x in scans if x.verdict.reason == "exempt"]
        if (
            isinstance(first.mail, Mail)
            and self.engine.settings.sieve
            and 0 < len(exempt) < len(scans)
        ):
            marks = map(first.mail.exemption, exempt[:_MOST_MARKS])
            verdict = replace(verdict, exempt=" ".join(marks))
        return Scan(first.via, first.mail, envelope, self.engine.owner, verdict, seconds, (*scans,))

    def give_up(self, via: str, error: Exception, envelope: Envelope) -> Scan:
        logs.error("cannot score", is_bug=is_bug(error), reason=str(error) or repr(error))
        self.counters.count("scoring_failures")
        verdict = unscored(self.engine.settings.trial)
        return Scan(via, error, envelope, self.engine.owner, verdict, 0)

    def rejects(self, scan: Scan) -> bool:
        if scan.each:
            return all(map(self.rejects, scan.each))
        settings, verdict = self.engine.settings, scan.verdict
        if verdict.verdict != "spam" or not settings.reject_threshold or settings.trial:
            return False
        is_sure = verdict.reason in _CERTAIN or verdict.probability >= settings.reject_threshold
        return is_sure and not any(
            is_always_accepted(settings, x) for x in scan.envelope.recipients
        )

    def report(
        self, scan: Scan, outcome: str, place: str = "", queued_as: str = "", **more: object
    ) -> None:
        """Log the message, count it and add it to the history.

        `place` is where we filed it, and `queued_as` what the next hop calls it.
        """
        verdict, envelope = scan.verdict, scan.envelope
        facts = {"door": scan.via, "verdict": verdict.verdict, "score": round(verdict.score, 2)}
        facts |= {"reason": verdict.reason}
        if envelope.sender is not None:
            facts |= {"sender": envelope.sender, "to": ",".join(envelope.recipients)}
        message_id = scan.mail.message_id if isinstance(scan.mail, Mail) else ""
        known = {"user": scan.owner.user, "message_id": message_id, "queue_id": envelope.queue_id}
        logs.info(outcome, **facts, **more, **{name: x for name, x in known.items() if x})
        if not isinstance(scan.mail, Mail) or scan.via == "web":  # an HTTP query is not a delivery
            return
        if outcome != "deferred" and scan.via != SIEVE:  # its retry counts, or the milter has
            self.counters.count_verdict(verdict.verdict, scan.seconds)
        has_row = scan.mail.parser.purpose >= Purpose.RECORD and not scan.mail.is_digest
        if self.recorder and has_row and self.recorder.is_wanted():
            for own in scan.each or [scan]:
                is_own = own.verdict.verdict == verdict.verdict
                given = own.verdict if is_own else replace(verdict, reason="shared")
                is_in_junk = place and outcome == "delivered" and given.to_act_on == "spam"
                judged = given.verdict, given.probability, given.score
                fate = scan.via, "moved" if is_in_junk else outcome, given.reason, place
                entry = Entry(
                    0, time.time(), own.owner, b"", "", "", *judged, *fate, queue_ids=queued_as
                )
                self.recorder.add(scan.mail, entry, own.envelope)


@contextmanager
def for_command(engine: Engine, *, dry_run: bool) -> Iterator[Scanner]:
    """For a command that files mail and exits. It closes the engine too."""
    with engine:
        logs.set_up(engine.settings.log_format)
        rows, seconds = Recorder(engine.settings), _LAST_ROWS
        try:
            yield Scanner(engine, Counters(), None if dry_run else rows)
        except KeyboardInterrupt:
            seconds = 2
            raise
        finally:
            rows.close(seconds)
