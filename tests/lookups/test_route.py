"""Which host handed a message to us, by its `Received` fields. The fields are model-written."""

import pytest

from spamfilter.engine import MailParser, Purpose
from spamfilter.verdict import Envelope
from tests.support import results
from tests.support.mail import note

REAL, FALSE = "203.0.113.9", "198.51.100.1"
BELOW = results.hop(f"from a.example (a.example [{FALSE}]) by b.example with ESMTP")


def route(fields, relays=(), **envelope):
    (mail,) = MailParser(Purpose.SCORE, relays=relays).examine([(fields + BELOW).encode() + note()])
    return mail.route(Envelope(**envelope))


@pytest.mark.parametrize(
    ("client", "helo"),
    [
        (f"out.example (name.example [{REAL}]) (using TLSv1.3 (256/256 bits))", "out.example"),
        (f"[{FALSE}] (unknown [{REAL}])", f"[{FALSE}]"),
        (f"mx.example.net (1.2.3.4.pool.example [{REAL}])", "mx.example.net"),
        (f"name.example ([{REAL}]:4711 helo=[{FALSE}])", f"[{FALSE}]"),
        (f"out.example (a.example.net [{REAL}] (may be forged))", "out.example"),
        (f"[{REAL}] (helo=out.example)", "out.example"),
        (f"name.example (HELO {FALSE}) ({REAL})", FALSE),
        (f"{REAL} (EHLO out.example)", "out.example"),
        (f"out.example (unknown [IPv6:::ffff:{REAL}])", "out.example"),
    ],
)
def test_the_host_is_the_one_that_our_server_saw_whatever_it_called_itself(client, helo):
    inside = results.hop(f"from mx.example.net ([{FALSE}]) by store.example.net with LMTP")
    fetched = results.hop(f"from imap.example [{FALSE}] by home with IMAP (fetchmail-6.4)")
    door = results.hop(f"from {client} by mx.example.net with ESMTP")
    assert route(fetched + inside + door)[:2] == (REAL, helo)


@pytest.mark.parametrize(
    "fields",
    [
        results.hop(f"from laptop (unknown [{REAL}]) by mx.example.net with ESMTPSA"),
        results.hop("from webmail (localhost [127.0.0.1]) by mx.example.net with ESMTPA"),
        results.hop(f"from in1 (in1.example.net [{REAL}]) by store.example.net with ESMTP"),
        results.hop(f"from in1.example.net ([{REAL}]) by b.example.net with esmtp (Exim 4.96)"),
        results.hop(f"from a ([{REAL}]) (authenticated bits=0) by mx.example.net with ESMTP"),
        results.microsoft("pass"),
        results.icloud("pass"),
    ],
    ids=["logged in", "webmail", "within a provider", "Exim", "Sendmail", "Microsoft", "iCloud"],
)
def test_a_user_or_a_providers_own_host_is_not_looked_up_and_nor_is_any_before_it(fields):
    assert route(fields).client == ""


def test_the_envelope_names_the_host_unless_it_is_one_of_ours():
    assert route("", client=REAL, hides_hop=True).client == REAL
    assert route("", client=REAL, is_from_ours=True).client == FALSE
    assert route("", client="10.0.0.1", hides_hop=True).client == ""
    assert route("", client="2001:DB8:0:1::9").network == "2001:db8::/48"


def test_a_relay_of_ours_is_looked_through():
    gateway = results.hop(f"from gateway.example (unknown [{REAL}]) by mx.example.net with ESMTP")
    relays = f"{REAL}/24", "10.0.0.1"
    assert route(gateway, relays).client == route(gateway, relays, client=REAL).client == FALSE
    assert route("", relays, client="10.0.0.1", hides_hop=True).client == FALSE
    assert route(gateway, (*relays, FALSE)).client == ""


@pytest.mark.parametrize("text", ["with imap", "with esmtpa", "by a.example with imap"])
def test_a_return_path_cannot_rewrite_our_own_hop(text):
    door = f"from a ([{REAL}] helo=b) by mx.example.net with esmtp (Exim 4.96)"
    assert (
        route(results.hop(f'{door} (envelope-from <"a) {text} (b"@evil.example>)')).client == REAL
    )


def test_a_list_on_our_own_server_is_not_checked_against_the_posters_host():
    again = results.hop("from lists (localhost [127.0.0.1]) by mx.example.net with ESMTP")
    door = results.hop(f"from a (a [{REAL}]) by mx.example.net with ESMTP for <pears@example.net>")
    fields = f"{again}{door}List-Id: <pears.example.net>\n"
    paths = "pears-bounces@example.net", "pears-bounces@lists.example"
    assert [route(fields, sender=path).client for path in paths] == ["", REAL]
