"""The one sentence about a verdict."""

import ast
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.engine import policy
from spamfilter.engine.wording import why
from spamfilter.verdict import Explanation
from tests.support.mail import ROOT, SAMPLES, SPAM, sent_by
from tests.support.mailboxes import Mailboxes

JARGON = r"starter|baseline|margin|odds|model|feature|score|lesson|conduct|DMARC|GTUBE|: |  "
KINDS = "baseline lessons junked meaning wording conduct credit familiarity caution".split()


def told(engine, raw):
    judging, mail = engine.judging(engine.owner), engine.reader.examine(raw)
    verdict = judging.classify(mail)
    whole, as_in_the_history = (
        why.sentence(verdict.verdict, verdict.reason, x, mail.sender, mail.address)
        for x in (judging.explain(mail), judging.explain(mail, most=16))
    )
    assert whole == as_in_the_history or engine.settings.model != "default"
    return whole


def test_it_names_the_false_brand_and_the_domain(store):
    with Mailboxes(store).engine() as engine:
        assert told(engine, sent_by("DHL <track@parcel-7.shop>", SPAM)) == (
            "It calls itself “DHL” but comes from an unknown .shop domain,"
            " and it is like spam that came before."
        )


@pytest.mark.parametrize("flags", [{}, {"model": "nb-set"}, {"data_dir": "/nonexistent"}])
def test_every_sample_gets_one_plain_sentence(store, flags):
    with Mailboxes(store).engine(**flags) as engine:
        for path in SAMPLES.rglob("*.eml"):
            ours = re.sub("“.*?”", "“”", told(engine, path.read_bytes()))
            assert re.fullmatch(r"[A-Z](?:[^.]|\.\w)+\.", ours) and not re.search(JARGON, ours)
            assert len(ours.split()) <= 35 and ours.count(" but ") <= 1


@given(st.lists(st.floats(-9, 9), min_size=len(KINDS), max_size=len(KINDS)))
def test_it_never_argues_against_its_verdict(weights):
    terms = [(f"{kind}: x", weight) for kind, weight in zip(KINDS, weights, strict=True)]
    found = Explanation(terms, [("conduct: it marks itself urgent", 1)])
    spam, ham = (why.sentence(verdict, "model", found, "", "") for verdict in ("spam", "ham"))
    assert not re.search("good mail|match", spam) and not re.search("(of|like) spam|urgent", ham)


def test_what_it_rewords_is_still_so_named_and_every_order_has_a_sentence():
    paths = ("features/conduct.py", "policy.py", "engine/sender_facts.py")
    trees = (ast.parse((ROOT / "spamfilter" / path).read_text()) for path in paths)
    texts = {x.value for tree in trees for x in ast.walk(tree) if isinstance(x, ast.Constant)}
    texts |= {text.removeprefix("sender: ") for text in texts if isinstance(text, str)}
    assert {*why._SIGNS, *why._FALSE_NAMES, why._RARE, *why._OF_THE_SENDER} <= texts
    assert policy._ORDERS.keys() <= why._DECISIVE.keys()
    assert not re.search(JARGON, ". ".join(why._DECISIVE.values()))
