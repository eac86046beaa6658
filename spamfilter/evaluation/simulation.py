"""Classify, then learn, through the engine that serves mail, in a store that is thrown away."""

import heapq
import os
import random
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from spamfilter.config.owners import SITE
from spamfilter.config.settings import THRESHOLDS, Settings
from spamfilter.engine import Engine, Mail, Purpose
from spamfilter.errors import ConfigError
from spamfilter.evaluation import choices, measures
from spamfilter.evaluation.choices import Effect
from spamfilter.evaluation.corpus import Sample
from spamfilter.evaluation.measures import Result
from spamfilter.sorting import life
from spamfilter.sorting.life import State
from spamfilter.verdict import Reason, Verdict

_DAY = 86_400


class Teacher(NamedTuple):
    """How the simulated user behaves."""

    learn_first: int = sys.maxsize
    mistakes_only: bool = False
    mislabel: float = 0.0
    seed: int = 0
    only_sorts: bool = False  # they move what is misfiled, and the watcher does all the teaching


def settings_of(engine: Engine) -> Settings:
    """With the thresholds that flags give, or else the owner's, which then stay as they are."""
    settings = engine.settings
    given = {name: getattr(settings, name) for name in THRESHOLDS if name in settings.overridden}
    spam, ham = engine.thresholds(engine.owner)._replace(**given)
    return replace(settings, followed=("", None), spam_threshold=spam, ham_threshold=ham)


def simulate(settings: Settings, samples: Iterable[Sample], teacher: Teacher) -> Iterator[Result]:
    chance = random.Random(teacher.seed)
    with (
        tempfile.TemporaryDirectory(prefix="spamfilter-") as folder,
        Engine(replace(settings, data_dir=folder, ledger="", pool=False, trial=False)) as engine,
    ):
        engine.folder.is_durable = False
        if os.path.isdir(fetched := f"{settings.data_dir}/meaning"):
            os.symlink(fetched, f"{folder}/meaning")
        if trouble := engine.reader.fetch_meaning():
            raise ConfigError(trouble)
        teaching, inbox = engine.teaching(SITE), _Inbox(engine)
        for position, sample in enumerate(samples):
            mail, label = engine.reader.examine(sample.read(), Purpose.TEACH), sample.label
            inbox.wait_until(mail.arrival)
            verdict = (scan := engine.scanner.scan(mail)).verdict
            judged = verdict.verdict, verdict.score, mail.sender, mail.subject
            how = verdict.reason == Reason.LEARNING, scan.is_weighed
            yield Result(sample.name, label == "spam", *judged, *how)
            if chance.random() < teacher.mislabel:
                label = "ham" if label == "spam" else "spam"
            is_noticed = not teacher.mistakes_only or verdict.verdict != label
            if not (position < teacher.learn_first and is_noticed):
                continue
            if teacher.only_sorts and not teacher.mistakes_only:
                inbox.sort(position, sample._replace(label=label), mail, verdict)
            else:
                teaching.record([teaching.lesson(mail, label)._replace(arrival=position)])


def effects(
    settings: Settings, samples: Iterable[Sample], teacher: Teacher, results: Sequence[Result]
) -> list[Effect]:
    """What each threshold does. That changes what is learned too, so one to advise is replayed."""
    found = measures.effects(results, settings)
    if not (better := choices.better(found)):
        return found
    other = replace(settings, spam_threshold=better.spam_threshold)
    tried = measures.effects([*simulate(other, samples, teacher)], other)
    (really,) = (each._replace(is_in_force=False) for each in tried if each.is_in_force)
    return [really if each == better else each for each in found]


class _Inbox:
    """The lessons that the watcher draws, by sorting/life.py, on the clock of the mail itself."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._now = 0.0
        self._staying: list[tuple[float, int, bool, Sample]] = []  # a heap, by when each is due

    def sort(self, position: int, sample: Sample, mail: Mail, verdict: Verdict) -> None:
        """Spam that we filed teaches nothing. Mail with no time of arrival does not wait."""
        if (verdict.verdict == "spam") != (sample.label == "spam"):
            self._teach(position, mail, State.JUNKED if sample.label == "spam" else State.RESCUED)
        elif sample.label != "spam" and mail.arrival is None:
            self._teach(position, mail, State.KEPT)
        elif sample.label != "spam":
            is_doubted = life.is_doubt(verdict.verdict, verdict.reason)
            days = self._engine.settings.settle_days + is_doubted * life.DAYS_OF_DOUBT
            heapq.heappush(self._staying, (self._now + days * _DAY, position, is_doubted, sample))

    def wait_until(self, moment: float | None) -> None:
        self._now = max(self._now, moment or 0)
        while self._staying and self._staying[0][0] <= self._now:
            due, position, was_doubted, sample = heapq.heappop(self._staying)
            mail = self._engine.reader.examine(sample.read(), Purpose.TEACH)
            if was_doubted or not self._is_doubted(mail):
                self._teach(position, mail, State.KEPT)
            else:
                later = due + life.DAYS_OF_DOUBT * _DAY
                heapq.heappush(self._staying, (later, position, True, sample))

    def _is_doubted(self, mail: Mail) -> bool:
        verdict = self._engine.scanner.scan(mail).verdict
        return life.is_doubt(verdict.verdict, verdict.reason)

    def _teach(self, position: int, mail: Mail, state: State) -> None:
        (label, origin), teaching = life.LESSONS[state], self._engine.teaching(SITE)
        teaching.record([teaching.lesson(mail, label)._replace(arrival=position, origin=origin)])
