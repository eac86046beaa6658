"""Classify, then learn, through the engine that serves mail, in a store that is thrown away."""

import os
import random
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from spamfilter.config.owners import SITE
from spamfilter.config.settings import Settings
from spamfilter.engine import Engine, Purpose
from spamfilter.errors import ConfigError
from spamfilter.evaluation.corpus import Sample
from spamfilter.evaluation.measures import Result
from spamfilter.verdict import Reason


class Teacher(NamedTuple):
    """How the simulated user behaves."""

    learn_first: int = sys.maxsize
    mistakes_only: bool = False
    mislabel: float = 0.0
    seed: int = 0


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
        teaching = engine.teaching(SITE)
        for position, sample in enumerate(samples):
            mail, label = engine.reader.examine(sample.read(), Purpose.TEACH), sample.label
            verdict = engine.scanner.scan(mail).verdict
            judged = verdict.verdict, verdict.score, mail.sender, mail.subject
            yield Result(sample.name, label == "spam", *judged, verdict.reason == Reason.LEARNING)
            if chance.random() < teacher.mislabel:
                label = "ham" if label == "spam" else "spam"
            is_noticed = not teacher.mistakes_only or verdict.verdict != label
            if position < teacher.learn_first and is_noticed:
                teaching.record([teaching.lesson(mail, label)._replace(arrival=position)])
