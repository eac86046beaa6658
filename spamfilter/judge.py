"""Scoring a message that is passing through, and reporting what became of it.

Trouble with scoring never stops mail: it goes on as Unsure, and the cause goes to the log.
"""

import time
from typing import NamedTuple

from spamfilter import logs
from spamfilter.engine import Engine, Mail, Purpose
from spamfilter.errors import SpamfilterError
from spamfilter.history.counters import Counters
from spamfilter.history.recorder import Recorder
from spamfilter.verdict import Envelope, Verdict, unscored


class Case(NamedTuple):
    via: str  # the front end
    mail: Mail | Exception  # or why it has no score
    envelope: Envelope
    owner: str
    verdict: Verdict
    seconds: float


class Judge:
    def __init__(self, engine: Engine, counters: Counters, recorder: Recorder | None) -> None:
        self.engine = engine
        self.counters = counters
        self.recorder = recorder

    @property
    def purpose(self) -> Purpose:
        return Purpose.RECORD if self.recorder and self.recorder.is_wanted() else Purpose.STAMP

    def hear(self, via: str, mail: Mail | Exception, envelope: Envelope, started: float) -> Case:
        """`started` is on the clock of `time.perf_counter`."""
        owner = self.engine.owner_for(envelope)
        try:
            if isinstance(mail, Exception):
                raise mail
            verdict = self.engine.classify(mail, envelope)
        except Exception as error:
            logs.error("cannot score", is_bug=not isinstance(error, SpamfilterError), reason=error)
            self.counters.count("scoring_failures")
            mail, verdict = error, unscored(self.engine.settings.trial)
        return Case(via, mail, envelope, owner, verdict, time.perf_counter() - started)

    def rejects(self, case: Case) -> bool:
        settings, verdict = self.engine.settings, case.verdict
        if verdict.verdict != "spam" or verdict.probability < (settings.reject_threshold or 2):
            return False
        is_accepted = map(self.engine.is_always_accepted, case.envelope.recipients)
        return not (settings.trial or any(is_accepted))

    def report(self, case: Case, outcome: str, place: str = "", **more: object) -> None:
        """The one log line of a message, its count and its row. `place` is where we filed it."""
        verdict, envelope = case.verdict, case.envelope
        facts = {"door": case.via, "verdict": verdict.verdict, "score": round(verdict.score, 2)}
        facts |= {"reason": verdict.reason}
        if envelope.sender is not None:
            facts |= {"sender": envelope.sender, "to": ",".join(envelope.recipients)}
        message_id = case.mail.message_id if isinstance(case.mail, Mail) else ""
        known = {"user": case.owner, "message_id": message_id, "queue_id": envelope.queue_id}
        logs.info(outcome, **facts, **more, **{name: x for name, x in known.items() if x})
        if not isinstance(case.mail, Mail) or case.via == "web":  # a program's question is not mail
            return
        if outcome != "deferred":  # its retry will count
            self.counters.count_verdict(verdict.verdict, case.seconds)
        if self.recorder and case.mail.lens.purpose >= Purpose.RECORD and self.recorder.is_wanted():
            is_in_junk = place and outcome == "delivered" and verdict.to_act_on == "spam"
            fate = case.via, "moved" if is_in_junk else outcome, place
            self.recorder.add(case.mail, verdict, envelope, case.owner, *fate)
