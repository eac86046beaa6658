"""Scoring a message that is passing through, and reporting what became of it.

Trouble with scoring never stops mail: it goes on as Unsure, and the cause goes to the log.
"""

import time
from typing import NamedTuple

from spamfilter import logs
from spamfilter.engine import Engine, Mail, Purpose, is_always_accepted
from spamfilter.errors import is_bug
from spamfilter.history.counters import Counters
from spamfilter.history.recent import Entry
from spamfilter.history.recorder import Recorder
from spamfilter.owners import Owner
from spamfilter.verdict import Envelope, Verdict, unscored


class Case(NamedTuple):
    via: str  # the front end
    mail: Mail | Exception  # or why it has no score
    envelope: Envelope
    owner: Owner  # whose verdict it is
    verdict: Verdict
    seconds: float
    sharers: tuple[Owner, ...] = ()  # its recipients, if the one verdict serves several


class Judge:
    def __init__(self, engine: Engine, counters: Counters, recorder: Recorder | None) -> None:
        self.engine = engine
        self.counters = counters
        self.recorder = recorder

    @property
    def purpose(self) -> Purpose:
        return Purpose.RECORD if self.recorder and self.recorder.is_wanted() else Purpose.STAMP

    def hear(
        self,
        via: str,
        mail: Mail | Exception,
        envelope: Envelope,
        people: list[Owner],
        started: float,
    ) -> Case:
        """`started` is on the clock of `time.perf_counter`."""
        owner = self.engine.directory.one_for(people)
        try:
            if isinstance(mail, Exception):
                raise mail
            verdict = self.engine.judging(owner).classify(mail, envelope)
        except Exception as error:
            return self.give_up(via, error, envelope)._replace(owner=owner)
        sharers = tuple(people) if len(people) > 1 else ()
        return Case(via, mail, envelope, owner, verdict, time.perf_counter() - started, sharers)

    def give_up(self, via: str, error: Exception, envelope: Envelope) -> Case:
        logs.error("cannot score", is_bug=is_bug(error), reason=str(error) or repr(error))
        self.counters.count("scoring_failures")
        verdict = unscored(self.engine.settings.trial)
        return Case(via, error, envelope, self.engine.owner, verdict, 0)

    def rejects(self, case: Case) -> bool:
        settings, verdict = self.engine.settings, case.verdict
        if verdict.verdict != "spam" or verdict.probability < (settings.reject_threshold or 2):
            return False
        is_accepted = (is_always_accepted(settings, each) for each in case.envelope.recipients)
        return not (settings.trial or any(is_accepted))

    def report(self, case: Case, outcome: str, place: str = "", **more: object) -> None:
        """The one log line of a message, its count and its row. `place` is where we filed it."""
        verdict, envelope = case.verdict, case.envelope
        facts = {"door": case.via, "verdict": verdict.verdict, "score": round(verdict.score, 2)}
        facts |= {"reason": verdict.reason}
        if envelope.sender is not None:
            facts |= {"sender": envelope.sender, "to": ",".join(envelope.recipients)}
        message_id = case.mail.message_id if isinstance(case.mail, Mail) else ""
        known = {"user": case.owner.user, "message_id": message_id, "queue_id": envelope.queue_id}
        logs.info(outcome, **facts, **more, **{name: x for name, x in known.items() if x})
        if not isinstance(case.mail, Mail) or case.via == "web":  # a program's question is not mail
            return
        if outcome != "deferred":  # its retry will count
            self.counters.count_verdict(verdict.verdict, case.seconds)
        has_row = case.mail.lens.purpose >= Purpose.RECORD and not case.mail.is_digest
        if self.recorder and has_row and self.recorder.is_wanted():
            is_in_junk = place and outcome == "delivered" and verdict.to_act_on == "spam"
            judged = verdict.verdict, verdict.probability, verdict.score
            fate = case.via, "moved" if is_in_junk else outcome, verdict.reason, place
            entry = Entry(0, time.time(), case.owner, b"", "", "", *judged, *fate)
            self.recorder.add(case.mail, entry._replace(sharers="\n".join(case.sharers)), envelope)
