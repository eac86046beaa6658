"""A model that shares nothing with ours but `Model` is taught, stored, loaded and explained."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from spamfilter import Filter, models
from spamfilter.models import Model, Saved, Score
from spamfilter.models.explanation import Explanation, Term, Weight
from tests.support.mail import note


class Balance(NamedTuple):
    amount: float

    def explain(self, most):
        return Explanation([], [Weight(Term.LESSONS, self.amount)])


class Votes(Model):
    """Each lesson votes with each of its keys."""

    name, parameters, has_starter, replays = "votes", "1", True, 0

    def __init__(self, lessons=(), votes=()):
        self._lessons, self._votes = Counter(dict(lessons)), Counter(dict(votes))

    @property
    def lessons(self):
        return dict(self._lessons)

    def replayed(self, lessons, counts, base):
        Votes.replays += 1
        model = Votes()
        for lesson in lessons:
            model.learn(lesson)
        return model

    def learn(self, lesson):
        self._lessons[lesson.label] += 1
        vote = 1 if lesson.label == "spam" else -1
        self._votes.update(dict.fromkeys(lesson.features.keys.tolist(), vote))

    def score(self, tokens):
        total = float(sum(self._votes[key] for key in tokens.features.keys.tolist()))
        return Score(total, "spam" if total > 0 else "ham", Balance(total))

    def saved(self):
        return Saved(self.lessons, {"votes": np.array([*self._votes.items()])})

    def loaded(self, saved):
        return Votes(saved.facts, saved.arrays["votes"].tolist())


def test_another_model_needs_no_change_outside_its_own_class(empty_store, monkeypatch):
    monkeypatch.setattr(models, "chosen", lambda _: Votes())
    pills, plums = note("cheap pills for sale today"), note("the plums are ripe, so come over")
    with Filter() as first:
        first.learn(pills, "spam"), first.learn(plums, "ham")
    replays = Votes.replays
    with Filter() as second:
        assert [second.classify(x).verdict for x in (pills, plums)] == ["spam", "ham"]
        assert [weight for _, weight in second.explain(pills)] == [second.classify(pills).score]
    assert Votes.replays == replays > 0 and (empty_store / "snapshots/site.votes").exists()
