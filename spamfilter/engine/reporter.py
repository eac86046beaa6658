"""What becomes of mail that is passing through: refusing it, the log, the counts and the history.

Trouble with scoring never stops such mail: it goes on as Unsure, and the cause goes to the log.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from spamfilter.engine.engine import Engine
from spamfilter.engine.facts import Mail, Purpose
from spamfilter.engine.recorder import Recorder
from spamfilter.engine.scanner import Scan
from spamfilter.engine.senders.sender_facts import is_always_accepted
from spamfilter.errors import is_bug
from spamfilter.lookups.findings import CLEAR, LISTED, Findings
from spamfilter.store.history import SIEVE, Entry
from spamfilter.system import logs
from spamfilter.system.counters import Counters
from spamfilter.verdict import Envelope, Reason, unscored

_CERTAIN = Reason.BLOCKED, Reason.GTUBE  # these are above any `reject_threshold`
_LAST_ROWS = 120  # seconds that a command waits for the history to be written


class Reporter:
    def __init__(self, engine: Engine, counters: Counters, recorder: Recorder | None) -> None:
        self.engine = engine
        self.counters = counters
        self.recorder = recorder

    @property
    def purpose(self) -> Purpose:
        return Purpose.RECORD if self.recorder and self.recorder.is_wanted() else Purpose.STAMP

    def give_up(self, error: Exception, envelope: Envelope) -> Scan:
        logs.error("cannot score", is_bug=is_bug(error), reason=str(error) or repr(error))
        self.counters.count("scoring_failures")
        owner = self.engine.owner if envelope.owner is None else envelope.owner
        return Scan(error, envelope, owner, unscored(self.engine.settings.trial))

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
        self,
        door: str,
        scan: Scan,
        outcome: str,
        place: str = "",
        queued_as: str = "",
        **more: object,
    ) -> None:
        """Log the message, count it and add it to the history.

        `place` is where we filed it, and `queued_as` what the next hop calls it.
        """
        verdict, envelope = scan.verdict, scan.envelope
        facts = {"door": door, "verdict": verdict.verdict, "score": round(verdict.score, 2)}
        facts |= {"reason": verdict.reason}
        if envelope.sender is not None:
            facts |= {"sender": envelope.sender, "to": ",".join(envelope.recipients)}
        facts |= _found(scan.findings) if scan.findings else {}
        message_id = scan.mail.message_id if isinstance(scan.mail, Mail) else ""
        known = {"user": scan.owner.user, "message_id": message_id, "queue_id": envelope.queue_id}
        logs.info(outcome, **facts, **more, **{name: x for name, x in known.items() if x})
        if not isinstance(scan.mail, Mail) or door == "web":  # an HTTP query is not a delivery
            return
        if outcome != "deferred" and door != SIEVE:  # its retry counts, or the milter has
            self.counters.count_verdict(verdict.verdict, scan.seconds)
        has_row = scan.mail.purpose >= Purpose.RECORD and not scan.mail.is_digest
        if self.recorder and has_row and self.recorder.is_wanted():
            rows = []
            for own in scan.each or [scan]:
                is_own = own.verdict.verdict == verdict.verdict
                given = own.verdict if is_own else replace(verdict, reason=Reason.SHARED)
                is_in_junk = place and outcome == "delivered" and given.to_act_on == "spam"
                judged = given.verdict, given.probability, given.score
                fate = door, "moved" if is_in_junk else outcome, given.reason, place
                entry = Entry(0, time.time(), own.owner, own.identity, "", "", *judged, *fate)
                rows.append((entry._replace(queue_ids=queued_as), own))
            self.recorder.add(scan.mail, rows)


def _found(findings: Findings) -> dict[str, str]:
    """For the log: each method's results, and the lists that had it."""
    words: dict[str, list[str]] = {}
    for each in (x for x in findings if x.result != CLEAR):
        name, word = ("listed", each.detail) if each.result == LISTED else each[:2]
        words.setdefault(name, []).append(word)
    return {str(name): ",".join(some) for name, some in words.items()}


@contextmanager
def for_command(engine: Engine, *, dry_run: bool) -> Iterator[Reporter]:
    """For a command that files mail and exits. It closes the engine too."""
    with engine:
        logs.set_up(engine.settings.log_format)
        rows, seconds = Recorder(engine.settings), _LAST_ROWS
        try:
            yield Reporter(engine, Counters(), None if dry_run else rows)
        except KeyboardInterrupt:
            seconds = 2
            raise
        finally:
            rows.close(seconds)
