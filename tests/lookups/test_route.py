"""Which host handed a message to us, by its `Received` fields. The fields are model-written."""

import pytest

from spamfilter.verdict import Envelope
from tests.support import results
from tests.support.mail import examined, note

REAL, FALSE = "203.0.113.9", "198.51.100.1"
BELOW = results.hop(f"from a.example (a.example [{FALSE}]) by b.example with ESMTP")


def route(fields, **envelope):
    return examined((fields + BELOW).encode() + note()).route(Envelope(**envelope))


@pytest.mark.parametrize(
    ("client", "helo"),
    [
        (f"out.example (name.example [{REAL}]) (using TLSv1.3 (256/256 bits))", "out.example"),
        (f"[{FALSE}] (unknown [{REAL}])", f"[{FALSE}]"),
        (f"mx.example.net (1.2.3.4.pool.example [{REAL}])", "mx.example.net"),
        (f"name.example ([{REAL}]:4711 helo=[{FALSE}])", f"[{FALSE}]"),
        (f"[{REAL}] (helo=out.example)", "out.example"),
        (f"name.example (HELO {FALSE}) ({REAL})", FALSE),
        (f"{REAL} (EHLO out.example)", "out.example"),
        (f"out.example (unknown [IPv6:::ffff:{REAL}])", "out.example"),
    ],
)
def test_the_host_is_the_one_that_our_server_saw_whatever_it_called_itself(client, helo):
    inside = results.hop("from mx (localhost [127.0.0.1]) by store.example.net with LMTP")
    fetched = results.hop(f"from imap.example [{FALSE}] by home with IMAP (fetchmail-6.4)")
    door = results.hop(f"from {client} by mx.example.net with ESMTP")
    assert route(fetched + inside + door)[:2] == (REAL, helo)


@pytest.mark.parametrize(
    "fields",
    [
        results.hop(f"from laptop (unknown [{REAL}]) by mx.example.net with ESMTPSA"),
        results.hop("from webmail (localhost [127.0.0.1]) by mx.example.net with ESMTPA"),
        results.hop(f"from in1 (in1.example.net [{REAL}]) by store.example.net with ESMTP"),
        results.microsoft("pass"),
        results.icloud("pass"),
    ],
    ids=["logged in", "webmail", "within a provider", "Microsoft", "iCloud"],
)
def test_a_user_or_a_providers_own_host_is_not_looked_up_and_nor_is_any_before_it(fields):
    assert route(fields).client == ""


def test_the_envelope_names_the_host_unless_it_is_one_of_ours():
    assert route("", client=REAL, hides_hop=True).client == REAL
    assert route("", client=REAL, is_from_ours=True).client == FALSE
    assert route("", client="10.0.0.1", hides_hop=True).client == FALSE
    assert route("", client="2001:DB8:0:1::9").network == "2001:db8::/48"
