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
from spamfilter.verdict import UNSCORED, Envelope, Verdict


class Case(NamedTuple):
    via: str  # the front end
    mail: Mail | Exception  # or why it has no score
    envelope: Envelope
    owner: str
    verdict: Verdict


class Judge:
    def __init__(self, engine: Engine, counters: Counters, recorder: Recorder | None) -> None:
        self.engine = engine
        self.counters = counters
        self.recorder = recorder

    def examine(self, raw: bytes) -> Mail | Exception:
        try:
            return self.engine.examine(raw, Purpose.TEACH if self.recorder else Purpose.SCORE)
        except Exception as error:
            return error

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
            return Case(via, error, envelope, owner, UNSCORED)
        self.counters.count_verdict(verdict.verdict, time.perf_counter() - started)
        return Case(via, mail, envelope, owner, verdict)

    def rejects(self, case: Case) -> bool:
        threshold, verdict = self.engine.settings.reject_threshold, case.verdict
        return verdict.verdict == "spam" and verdict.probability >= (threshold or 2)

    def report(self, case: Case, outcome: str, **more: object) -> None:
        """The one log line of a message, and its row in the history."""
        verdict, envelope = case.verdict, case.envelope
        facts = {"door": case.via, "verdict": verdict.verdict, "score": round(verdict.score, 2)}
        facts |= {"reason": verdict.reason}
        if envelope.sender is not None:
            facts |= {"sender": envelope.sender, "to": ",".join(envelope.recipients)}
        logs.info(outcome, **facts, **more, **{"user": case.owner} if case.owner else {})
        if self.recorder and isinstance(case.mail, Mail):
            self.recorder.add(case.mail, verdict, case.owner, case.via, outcome)
