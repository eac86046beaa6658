"""No small message costs much. Work is counted in calls, so a busy machine cannot fail this."""

import sys
import tracemalloc

from hypothesis import given, settings
from hypothesis import strategies as st

from spamfilter.features import checks
from spamfilter.mail import hops, reports
from spamfilter.mail.limits import Budget
from spamfilter.mail.message import parse
from tests.support.costly_mail import HEADERS, MARKUP, RULES, costly
from tests.support.mail import SPAM, examined, multipart, page, part


def cost(raw, read=examined):
    """The calls that reading it makes, into Python or C, and its peak of memory."""
    calls = 0

    def count(_, event, __):
        nonlocal calls
        calls += event in ("call", "c_call")

    tracemalloc.start()
    sys.setprofile(count)
    try:
        read(raw)
    finally:
        sys.setprofile(None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return calls, peak


def some(pieces):
    return st.lists(st.sampled_from(pieces), min_size=1, max_size=4)


@settings(max_examples=60)
@given(
    some(MARKUP),
    some(RULES),
    some(HEADERS),
    st.sampled_from([0, 400, 20_000]),
    st.sampled_from([1, 50]),
)
def test_a_message_under_100_kb_has_a_bound_on_its_work_and_memory(
    markup, rules, fields, sheet, parts
):
    examined(SPAM + page("<a href=http://a.example>wоrd wоrd</a>"))  # tables that are loaded once
    calls, peak = cost(costly(markup, rules, fields, sheet, parts))
    assert calls < 25 * Budget.LEAST and peak < 20 << 20


def test_a_long_selector_over_a_deep_page_is_matched_in_linear_work():
    def message(depth):
        return page(
            f"<style>{'div ' * 30}b {{display:none}}</style>{'<div>' * depth}<b>secret</b>shown"
        )

    assert examined(message(100)).text == "shown"
    assert cost(message(200))[0] < 2.2 * cost(message(100))[0]


def test_hops_that_are_full_of_addresses_cost_little():
    fields = "".join(f"Received: {'::: ' * 1_200} by x{n}\n" for n in range(19))
    fields += "".join(f"Authentication-Results: x{n}; dmarc=pass\n" for n in range(10))
    hops.hop_of.cache_clear()
    found = reports.of(parse(fields.encode() + SPAM))
    assert cost(found, lambda some: checks.by_server(some, "example.org"))[0] < Budget.LEAST


def test_a_page_past_its_budget_loses_none_of_its_text():
    tangled = multipart(page("<b>" * 30_000 + "pitch"), part(b"after"))
    assert examined(tangled).text.split() == ["pitch", "after"]
