import math
import random

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from spamfilter import Filter
from tests.support.mail import note

LESSONS = [("spam", "cash cash prize"), ("spam", "cash loan"), ("ham", "lunch loan")]


def taught(model, lessons):
    spamfilter = Filter(model=model)
    for number, (label, text) in enumerate(lessons):
        spamfilter.learn(note(text, "", f"Message-ID: <{number}@example.org>\n"), label)
    return spamfilter


# Four words are known. "zebra" is not, and "the" is a stop word.
@pytest.mark.parametrize(
    ("model", "spam", "ham"),
    [
        ("nb-set", 2 / 3 * (3 / 6) * (1 / 6), 1 / 3 * (1 / 5) * (2 / 5)),
        ("nb-count", 2 / 3 * (4 / 9) ** 2 * (1 / 9), 1 / 3 * (1 / 6) ** 2 * (2 / 6)),
    ],
)
def test_an_example_worked_on_paper(empty_store, model, spam, ham):
    with taught(model, LESSONS) as spamfilter:
        verdict = spamfilter.classify(note("cash the cash lunches zebra", ""))
    assert verdict.probability == pytest.approx(spam / (spam + ham))
    assert (verdict.label, verdict.verdict) == ("spam", "unsure")


def test_a_long_message_does_not_underflow(empty_store):
    with taught("nb-count", LESSONS) as spamfilter:
        verdict = spamfilter.classify(note("cash " * 70_000, ""))
    assert verdict.score == pytest.approx(math.log(2) + 70_000 * math.log((4 / 9) / (1 / 6)))
    assert verdict.probability == 1


def test_nb_count_agrees_with_scikit_learn_on_three_labels(empty_store):
    draw = random.Random(1)
    texts = [
        " ".join(f"w{draw.randrange(90)}" for _ in range(draw.randint(1, 30))) for _ in range(70)
    ]
    labels = [draw.choice(["spam", "ham", "lists"]) for _ in range(50)]
    vectors = CountVectorizer().fit(texts[:50])
    peer = MultinomialNB().fit(vectors.transform(texts[:50]), labels)
    with taught("nb-count", zip(labels, texts, strict=False)) as spamfilter:
        verdicts = [spamfilter.classify(note(text, "")) for text in texts[50:]]
    unseen = vectors.transform(texts[50:])
    assert [v.probability for v in verdicts] == pytest.approx(peer.predict_proba(unseen)[:, 2])
    assert [v.label for v in verdicts] == list(peer.predict(unseen))


@pytest.mark.parametrize("model", ["nb-set", "nb-count"])
def test_categories_are_told_apart_before_any_spam_is_taught(empty_store, model):
    with taught(model, [("receipts", "invoice total"), ("ham", "lunch loan")]) as spamfilter:
        verdict = spamfilter.classify(note("invoice", ""))
    assert (verdict.label, verdict.score) == ("receipts", 0)
