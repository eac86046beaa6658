"""The default model: a margin (margins.py), and the mailbox's own scale for it (calibration.py).

A message is read whole. If that does not condemn it, its most damning passage is read in place of
the text, at a handicap, so that a pitch cannot hide among innocent words. Either reading needs
specific evidence to be sure of spam: form, or unlikeness to good mail, is not enough.

Every label but "spam" counts as ham here; categories.py tells those apart.
"""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from spamfilter.features import passages
from spamfilter.features.groups import Group
from spamfilter.features.record import Features
from spamfilter.mail.content import Content
from spamfilter.models import calibration, categories, corrections, margins, meaning, padding
from spamfilter.models.calibration import SLOPE
from spamfilter.models.knowledge import Floats, Knowledge
from spamfilter.models.margins import GROUPS, Trace
from spamfilter.models.model import Model, Score

_HELD_OUT = {False: 2_000, True: 500}  # the newest ham and spam, to calibrate by
_SPECIFIC = np.zeros(GROUPS)
_SPECIFIC[[Group.OPENING, Group.WORD, Group.SUBJECT, Group.LETTERS, Group.ROUTE]] = 1
_HEADERS = Group.FIELD, Group.ROUTE, Group.HEADER_SHAPE
# Margins.
_LEAST_EVIDENCE = 0.2
_DISGUISE = 0.15
_FOR_STRANGERS = 0.8  # the least threshold for mail that the lessons say little about
_STRANGE = 0.3, 0.55  # shares of unknown features, from familiar to wholly strange
_CAUTIOUS_FROM = 0.3  # below the threshold
_GOOD_HEADERS = -0.1
_BEYOND_A_STEP = {False: -0.5, True: 0.1}  # a lesson on the wrong side may stay misjudged
_CORRECTED_TO_SPAM, _CORRECTED_TO_HAM = 4.0, 0.0  # the least and the most log odds of a copy


class _Weighed(NamedTuple):
    parts: Floats  # for each feature
    headers: float  # their part of the margin
    margin: float
    others: dict[str, float]  # what else is in the margin


class DefaultModel(Model):
    name = "default"
    reads_stems = False

    def __init__(self, sentence_model: str = "") -> None:
        self._sentence_model = sentence_model
        self.parameters = f"2 {sentence_model}"

    def learn(self, knowledge: Knowledge, features: Features, label: str) -> None:
        self._learn(knowledge, features, label)

    def replay(self, knowledge: Knowledge, lessons: Iterable[tuple[Features, str]]) -> None:
        newest = {kind: deque[tuple[Features, Trace]](maxlen=n) for kind, n in _HELD_OUT.items()}
        for features, label in lessons:
            newest[label == "spam"].append((features, self._learn(knowledge, features, label)))
        if min(map(len, newest.values())) < calibration.FEWEST:
            return
        held = [*newest[False], *newest[True]]
        found = np.array([margins.read(knowledge, f.keys, its).parts().sum() for f, its in held])
        is_spam = np.array([trace.is_spam for _, trace in held])
        if self._sentence_model:
            vectors = [features.vector for features, _ in held]
            fitted, found = meaning.fit(self._sentence_model, vectors, is_spam, found)
            knowledge.fitted["meaning"] = fitted
        knowledge.fitted["threshold"] = [calibration.fit(found[~is_spam], found[is_spam])]
        knowledge.fitted["spam"] = np.percentile(found[is_spam], range(1, 100, 2)).tolist()

    def score(self, knowledge: Knowledge, features: Features, subject: str, text: Content) -> Score:
        if not knowledge.all_lessons():
            return Score(0.0, "ham", features)
        threshold = _threshold(knowledge)
        whole = _weigh(knowledge, features, threshold, self._sentence_model)
        margin, decided, passage, handicap = whole.margin, features, None, 0.0
        if margin < threshold and whole.headers > _GOOD_HEADERS:
            found, cost = padding.worst_passage(knowledge, subject, text, whole.headers, threshold)
            if found:
                reread = passages.with_text(features, found)._replace(vector=b"")
                its = _weigh(knowledge, reread, threshold).margin
                if its - cost > threshold:  # enough for a verdict, but never as sure as a whole
                    margin, decided, passage = (its - cost + threshold) / 2, reread, found
                    handicap = SLOPE * (its - margin)
        log_odds = calibration.log_odds(margin, threshold)
        log_odds += _correction(knowledge, features, log_odds)
        label = "spam" if log_odds > 0 else categories.best(knowledge, features)
        return Score(log_odds, label, decided, passage, handicap)

    def weights(self, knowledge: Knowledge, score: Score) -> tuple[Floats, dict[str, float]]:
        if not knowledge.all_lessons():
            return np.zeros(len(score.features.keys)), {}
        threshold = _threshold(knowledge)
        parts, _, margin, others = _weigh(
            knowledge, score.features, threshold, self._sentence_model
        )
        margin -= score.handicap / SLOPE
        uncorrected = calibration.log_odds(margin, threshold)
        return SLOPE * parts, {
            **{name: SLOPE * amount for name, amount in others.items()},
            "baseline: how sure this mailbox's lessons let it be": uncorrected - SLOPE * margin,
            "caution: judged by one passage alone": -score.handicap,
            "correction: you corrected a near copy": score.log_odds - uncorrected,
        }

    def expected_catch(self, knowledge: Knowledge, log_odds: float) -> float | None:
        fitted = knowledge.fitted or (knowledge.base.fitted if knowledge.base else {})
        odds = [calibration.log_odds(x, _threshold(knowledge)) for x in fitted.get("spam", ())]
        return sum(each >= log_odds for each in odds) / len(odds) if odds else None

    def _learn(self, knowledge: Knowledge, features: Features, label: str) -> Trace:
        is_spam = label == "spam"
        margin, trace = margins.learn(knowledge, features.keys, is_spam)
        is_needed = (margin < _BEYOND_A_STEP[is_spam]) == is_spam
        corrections.note(knowledge, features, 1 if is_spam else -1, is_needed=is_needed)
        if not is_spam:
            categories.learn(knowledge, features, label)
        knowledge.count_lesson(label)
        return trace


def _threshold(knowledge: Knowledge) -> float:
    """A user's own takes over from the site's as their lessons do."""
    (own,) = knowledge.fitted.get("threshold", [calibration.UNFITTED])
    if not (knowledge.base and knowledge.base.fitted):
        return own
    share = margins.site_share(knowledge) if knowledge.fitted else 1
    return own + share * (_threshold(knowledge.base) - own)


def _weigh(
    knowledge: Knowledge, features: Features, threshold: float, sentences: str = ""
) -> _Weighed:
    reading = margins.read(knowledge, features.keys)
    parts = reading.parts()
    by_group = np.bincount(reading.groups, parts, GROUPS).tolist()
    margin, others = sum(by_group), {}
    if features.vector:
        fitted = knowledge.fitted or (knowledge.base.fitted if knowledge.base else {})
        shift = meaning.shift(sentences, fitted.get("meaning", []), features.vector, margin)
        others["meaning: what it says, in any words"] = shift
        margin += shift
    if reading.energy[Group.DISGUISE]:
        others["disguise: honest mail needs none"] = _DISGUISE
        margin += _DISGUISE
    if threshold < _FOR_STRANGERS and len(parts) and margin > threshold - _CAUTIOUS_FROM:
        strangeness = (reading.unknown() - _STRANGE[0]) / (_STRANGE[1] - _STRANGE[0])
        caution = min(max(strangeness, 0), 1) * (_FOR_STRANGERS - threshold)
        # It is there to withhold a spam verdict, and must not make spam look good.
        caution *= min(max(1 + (margin - threshold - caution) / (caution + _CAUTIOUS_FROM), 0), 1)
        others["caution: it is unlike any mail that was taught"] = -caution
        margin -= caution
    if margin > threshold - 2 * _LEAST_EVIDENCE:
        evidence = np.maximum(parts, 0) @ _SPECIFIC.take(reading.groups)
        if evidence < _LEAST_EVIDENCE:
            excess = max(margin - (threshold - 2 * (_LEAST_EVIDENCE - float(evidence))), 0)
            others["caution: few of its words or routes are those of known spam"] = -excess
            margin -= excess
    return _Weighed(parts, sum(by_group[group] for group in _HEADERS), margin, others)


def _correction(knowledge: Knowledge, features: Features, log_odds: float) -> float:
    taught = corrections.recall(knowledge, features)
    if taught > 0:
        return max(_CORRECTED_TO_SPAM - log_odds, 0.0)
    return min(_CORRECTED_TO_HAM - log_odds, 0.0) if taught else 0.0
