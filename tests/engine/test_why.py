"""The one sentence about a verdict."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.engine import policy
from spamfilter.engine.wording import names, why
from spamfilter.features.groups import Group
from spamfilter.features.signs import Sign
from spamfilter.models.explanation import Explanation, Term, Weight
from tests.support.mail import SAMPLES, SPAM, sent_by
from tests.support.mailboxes import Mailboxes

JARGON = r"starter|baseline|margin|odds|model|feature|score|lesson|conduct|DMARC|GTUBE|: |  "
TERMS = [Term.BASELINE, Term.LESSONS, Term.MEANING, Term.WORDING, Term.CONDUCT, Term.CREDIT]
TERMS += [Term.FAMILIARITY, Term.CAUTION]


def told(engine, raw):
    scan = engine.scanner.scan(raw)
    verdict, mail = scan.verdict, scan.mail
    whole, as_in_the_history = (
        why.sentence(verdict.verdict, verdict.reason, x, mail.sender, mail.address)
        for x in (scan.explanation(), scan.explanation(16))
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


@given(st.lists(st.floats(-9, 9), min_size=len(TERMS), max_size=len(TERMS)))
def test_it_never_argues_against_its_verdict(weights):
    terms = [Weight(*each) for each in zip(TERMS, weights, strict=True)]
    found = Explanation(terms, [Weight(Group.CONDUCT, 1, Sign.URGENT)])
    spam, ham = (why.sentence(verdict, "model", found, "", "") for verdict in ("spam", "ham"))
    assert not re.search("good mail|match", spam) and not re.search("(of|like) spam|urgent", ham)


def test_every_term_has_a_name_and_every_order_a_sentence():
    orders = {*policy._ORDERED_HAM, *policy._ORDERED_SPAM}
    found = [names.name_of(Weight(cause, 1, "x")) for cause in (*Term, *orders)]
    assert len(set(found)) == len(found) and all(re.match(r"\w+: \w", name) for name in found)
    assert orders <= why._DECISIVE.keys()
    assert not re.search(JARGON, ". ".join(why._DECISIVE.values()))
