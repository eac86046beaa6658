"""The default model: the learner's margin plus the starter's opinion, against a threshold that the
mailbox's own good mail sets (threshold.py).

A message is read whole. If it is not plainly good, it is read again without any boilerplate
(boilerplate.py), as a post to an unknown list always is. If it is not spam, its most spam-like
passage is read in place of the text (padding.py), so that spam cannot hide among innocent words.

Every label but "spam" counts as ham here; categories.py tells those apart.
"""

from collections import deque
from collections.abc import Iterable
from itertools import islice

import numpy as np

from spamfilter.features import passages
from spamfilter.features.record import Features
from spamfilter.features.tokenizer import Tokens
from spamfilter.models import starter
from spamfilter.models.default import (
    boilerplate,
    categories,
    corrections,
    margins,
    meaning,
    padding,
    threshold,
)
from spamfilter.models.default.grounds import Fit, Terms, Weighing
from spamfilter.models.default.margins import Reading
from spamfilter.models.default.threshold import Scale
from spamfilter.models.knowledge import Knowledge
from spamfilter.models.model import HeldOut, NearCopy, Score, Taught
from spamfilter.models.starter import Opinion, Starter
from spamfilter.models.table_model import TableModel

_OUTGROWN = 1.2  # times the lessons of either kind that a threshold was fitted with
_PASSAGE_KEEPS = 0.3  # of its lead over the threshold, so that such a verdict is never sure
_LOOKED_LIKE_SPAM = 0.27  # a margin; good mail that was taught with more was a rescue


class DefaultModel(TableModel):
    name = "default"
    can_unlearn = True

    def __init__(self, known: Starter, sentence_model: str = "") -> None:
        super().__init__()
        self._starter = known
        self._sentence_model = sentence_model
        self.has_starter = known.table is not None
        self.parameters = f"5 {known.name} {sentence_model}"

    def learn(self, lesson: Taught) -> None:
        _learn(self.knowledge, lesson, margins.read(self.knowledge, lesson.features.keys))

    def _learn_all(self, lessons: Iterable[Taught], spam: int, ham: int) -> None:
        """The panel is mixed in, and the newest lessons are scored before they are learned."""
        knowledge = self.knowledge
        panel = list(islice(self._starter.panel.taught(), margins.from_panel(spam, ham)))
        to_come = {True: spam, False: ham}
        held = {kind: min(count // 2, threshold.MOST_HELD_OUT) for kind, count in to_come.items()}
        opinions: dict[bool, list[float]] = {True: [], False: []}
        before = {kind: deque[meaning.Before](maxlen=meaning.NEWEST[kind]) for kind in to_come}
        familiarities: dict[bool, list[float]] = {True: [], False: []}
        for number, lesson in enumerate(lessons):
            first, end = (len(panel) * each // (spam + ham) for each in (number, number + 1))
            for keys in panel[first:end]:
                margins.learn_from_panel(knowledge, keys)
            is_spam, keys = lesson.label == "spam", lesson.features.keys
            reading = margins.read(knowledge, keys)
            to_come[is_spam] -= 1
            if to_come[is_spam] < meaning.NEWEST[is_spam]:
                before[is_spam].append((reading.margin(), lesson.features.vector))
            if to_come[is_spam] < held[is_spam]:
                opinions[is_spam].append(starter.opinion(self._starter.table, keys).total)
                familiarities[is_spam].append(reading.familiarity)
            _learn(knowledge, lesson, reading)
        fitted, blended = meaning.fit(self._sentence_model, before[False], before[True])
        knowledge.fitted = {"meaning": fitted}
        for is_spam, kind in (False, "ham"), (True, "spam"):
            own = blended[is_spam][len(blended[is_spam]) - len(opinions[is_spam]) :]
            knowledge.fitted[f"{kind} margins"] = (own + familiarities[is_spam]).round(3).tolist()
            knowledge.fitted[f"{kind} opinions"] = np.round(opinions[is_spam], 2).tolist()
        for table in knowledge.tables.values():
            table.arrays()  # which merges its runs, so that the strangers are looked up in one
        self._fit()

    def score(self, tokens: Tokens) -> Score:
        knowledge, features = self.knowledge, tokens.features
        fit, table, line = self._fit(), self._starter.table, threshold.SPAM_ODDS
        decided, sources = features, [tokens.evidence]
        reading, opinion, terms = self._weigh(fit, features)
        if sum(terms) > threshold.HAM_ODDS:
            decided = boilerplate.removed(knowledge, features, tokens, reading.junked)
        if is_new_writer := decided is not features:
            reading, opinion, terms = self._weigh(fit, decided)
        if posted := boilerplate.as_posted(knowledge, decided, tokens):
            weighed = self._weigh(fit, posted[0])
            if sum(weighed[2]) > sum(terms):  # or the footer would be a place to hide the pitch
                (reading, opinion, terms), decided = weighed, posted[0]
                sources.append(posted[1])
        copy = corrections.recall(knowledge, features, reading.sender, is_new_writer=is_new_writer)
        parts = reading.parts()
        if sum(terms) < line:
            passage, cost = padding.worst_passage(knowledge, table, reading, parts, opinion, tokens)
            if passage:
                part = passages.with_text(features, passage)._replace(vector=b"")
                part = boilerplate.removed(knowledge, part, tokens, reading.junked)
                its_reading, its_opinion, its_terms = self._weigh(fit, part)
                needed = max(fit.scale.spam, threshold.plain_spam(fit.starter_weight)) + cost
                if (lead := sum(its_terms) - fit.scale.log_odds(needed)) > 0:
                    caution = line + lead * _PASSAGE_KEEPS - sum(its_terms)
                    decided, parts, opinion = part, its_reading.parts(), its_opinion
                    terms, sources = its_terms._replace(caution=caution), [*sources, passage]
        log_odds = sum(terms)
        label = "spam" if log_odds > 0 else categories.best(knowledge, features)
        grounds = Weighing(fit, terms, decided.keys, parts, opinion, sources)
        return Score(
            log_odds, label, grounds, -terms.credit - terms.familiarity, copy, -terms.credit
        )

    def margin(self, features: Features) -> float:
        return margins.read(self.knowledge, features.keys).margin()

    def near_copy(self, features: Features) -> NearCopy:
        return corrections.recall(self.knowledge, features, margins.sender_in(features.keys))

    def held_out(self) -> HeldOut:
        fit = self._fit()
        scores = (_held_out(self.knowledge, kind, fit.starter_weight) for kind in ("ham", "spam"))
        return HeldOut(*([*map(fit.scale.log_odds, some)] for some in scores))

    def _weigh(self, fit: Fit, features: Features) -> tuple[Reading, Opinion, Terms]:
        knowledge, vector = self.knowledge, features.vector
        reading = margins.read(knowledge, features.keys)
        opinion = starter.opinion(self._starter.table, features.keys)
        scale, margin, shift = fit.scale, reading.margin(), 0.0
        if vector:
            shift = meaning.shift(self._sentence_model, _meaning(knowledge), vector, margin)
        slope = scale.slope
        of_starter = slope * fit.starter_weight
        terms = Terms(
            baseline=scale.log_odds(fit.usual_margin),
            lessons=slope * (margin - fit.usual_margin),
            meaning=slope * shift,
            familiarity=slope * reading.familiarity,
            wording=of_starter * opinion.wording,
            conduct=of_starter * opinion.conduct,
            credit=of_starter * opinion.credit,
        )
        return reading, opinion, terms

    def _fit(self) -> Fit:
        """The threshold, fitted again if later lessons, or a site's, have outgrown it."""
        knowledge = self.knowledge
        spam, ham = margins.counts(knowledge)
        if stored := knowledge.fitted.get("threshold"):
            spam_then, ham_then, weight, usual_margin, *ends = stored
            if _is_near(spam, spam_then) and _is_near(ham, ham_then):
                return Fit(spam_then, ham_then, weight, usual_margin, Scale(*ends))
        panel, weight = self._starter.panel, threshold.starter_weight(spam, ham)
        of_strangers = np.zeros(len(panel.opinions))
        if spam or ham:
            of_strangers += [margins.read(knowledge, keys).margin() for keys in panel.strangers()]
        samples = [_held_out(x, "ham", weight) for x in (knowledge, knowledge.base) if x]
        strangers = (of_strangers + weight * panel.opinions).tolist()
        scale = threshold.fit(strangers, samples, weight, spam)
        if not (spam or ham or self.has_starter):  # every score is 0, which should be even odds
            scale = threshold.IDENTITY
        usual_margin, _ = threshold.tail(of_strangers.tolist())
        knowledge.fitted["threshold"] = [spam, ham, weight, usual_margin, *scale]
        return Fit(spam, ham, weight, usual_margin, scale)


def _is_near(count: float, other: float) -> bool:
    return count <= other * _OUTGROWN and other <= count * _OUTGROWN


def _held_out(layer: Knowledge, kind: str, starter_weight: float) -> list[float]:
    both = (layer.fitted.get(f"{kind} {part}", []) for part in ("margins", "opinions"))
    return [margin + starter_weight * opinion for margin, opinion in zip(*both, strict=True)]


def _learn(knowledge: Knowledge, lesson: Taught, reading: Reading) -> None:
    features, label, acted, is_pooled = lesson
    if acted:
        # An older release noted no sender. Its rescues can only keep anyone's copy from Junk.
        was_rescued = not reading.sender and reading.margin() > _LOOKED_LIKE_SPAM
        time = acted if label == "spam" else -acted
        corrections.note(knowledge, features, reading.sender, time, time > 0 or was_rescued)
    margins.learn(knowledge, features.keys, reading, label == "spam")
    if is_pooled:
        knowledge.raise_total(f"pooled {'spam' if label == 'spam' else 'ham'} lessons", 1)
    if label != "spam":
        categories.learn(knowledge, features, label)
    knowledge.count_lesson(label)


def _meaning(knowledge: Knowledge) -> list[float]:
    """The sentence model's fit from the user's lessons, or else from the site's."""
    return knowledge.fitted.get("meaning") or (_meaning(knowledge.base) if knowledge.base else [])
