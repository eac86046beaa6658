"""Blocklists, as rbldnsd serves them behind Unbound, and a filter before us."""

import json
import subprocess
import time

import pytest

from spamfilter.lookups import blocklists
from spamfilter.verdict import Envelope
from tests.support.mail import DOUBTFUL, GTUBE, SAMPLES, header, note
from tests.support.programs import need
from tests.support.resolvers import Scripted
from tests.support.running import eventually, run
from tests.support.senders import (
    EVIL,
    REPORTED,
    Sent,
    delivered,
    forwarded_and_changed,
    hop,
    letter,
    unchecked,
    verdict,
)

LISTS = {"address_blocklists": ["hosts.example"], "domain_blocklists": ["domains.example"]}
BROKEN = {
    "closed.example": "it lists everything",
    "refusing.example": "it refuses our resolver",
    "empty.example": "does not list its own test entry",
    "misspelt.example": "does not list its own test entry",
}


@pytest.fixture
def engine(world, engine_with):
    return engine_with(dns=world.address, **LISTS)


def added(engine, raw, client=EVIL):
    """What each listing adds to the score."""
    scan = engine.scanner.scan(raw, Envelope(sender="", client=client, hides_hop=True))
    return {x.token: x.amount for x in scan.adjustments if x.token}


def test_the_sending_host_and_each_kind_of_domain_are_looked_up(world, engine):
    assert added(engine, note()) == added(engine, hop(REPORTED) + note()) == {}
    assert added(engine, note(), REPORTED).keys() == {"hosts.example"}
    link = "https://safe.example/?url=https%3A%2F%2Fwww.Reported.example/a https://paypal.com/"
    mail = (
        letter("mail.reported.example"),
        note(headers="Reply-To: a@reported.example\n"),
        note(link),
    )
    assert [[*added(engine, raw)] for raw in mail] == [["domains.example"]] * 3
    assert not [name for name in world.resolver.asked if "paypal" in name]


@pytest.mark.parametrize("lessons", ["store", "empty_store"])
def test_one_listing_tips_doubtful_mail_and_never_junks_good_mail(
    request, world, engine_with, lessons
):
    request.getfixturevalue(lessons)
    engine = engine_with(dns=world.address, **LISTS)
    seen = set()
    for path in [*SAMPLES.glob("untaught/*"), *SAMPLES.glob("*/cur/*")]:
        sent = (Sent(path.read_bytes(), client, "a@evil.example") for client in (EVIL, REPORTED))
        seen.add(tuple(verdict(engine, each).verdict for each in sent))
    assert ("unsure", "spam") in seen and ("ham", "spam") not in seen


def test_a_listed_host_and_a_listed_domain_add_up(engine):
    mail = [Sent(letter("reported.example"), client, "") for client in (EVIL, REPORTED)]
    assert [verdict(engine, sent).verdict for sent in mail] == ["unsure", "spam"]


def test_a_listing_beats_no_rule_and_a_forwarders_says_nothing(world, engine):
    sent = forwarded_and_changed(world, "watch.example")
    before = verdict(engine, sent).score
    engine.teach("ham", unchecked(forwarded_and_changed(world, "bare.example", b"Plums")))
    assert added(engine, sent.raw, sent.client) == {} and before > verdict(engine, sent).score + 4
    engine.rules(engine.owner).set_sender("kim@reported.example", "allow")
    assert verdict(engine, Sent(letter("reported.example"), REPORTED, "")).reason == "allowed"


@pytest.mark.parametrize(("in_spam", "in_ham", "is_believed"), [(12, 0, True), (6, 6, False)])
def test_a_lists_weight_follows_how_it_agrees_with_people(
    world, store, engine, engine_with, in_spam, in_ham, is_believed
):
    for label, listed in (("spam", in_spam), ("ham", in_ham)):
        clients = [REPORTED] * listed + [EVIL] * (20 - listed)
        mail = (Sent(note(f"{label} {n}"), x, "a@a.example") for n, x in enumerate(clients))
        engine.teach(label, *(delivered(engine, sent) for sent in mail))
    later = added(engine_with(dns=world.address, **LISTS), note(), REPORTED)
    assert later["hosts.example"] > 4 if is_believed else not later


def test_a_broken_list_is_set_aside_and_named_with_its_remedy(world, engine_with, serve):
    engine = engine_with(dns=world.address, address_blocklists=[*BROKEN, "hosts.example"])
    assert added(engine, note(), REPORTED).keys() == {"hosts.example"}
    added(engine, note(), "198.18.77.7")
    assert [x for x in world.resolver.asked if x.startswith("7.77.")] == [
        "7.77.18.198.hosts.example"
    ]
    flags = "--dns", world.address, "--address-blocklists", *BROKEN, "hosts.example"
    for said in (run("doctor", *flags, status=78).stdout, run("status", *flags).stdout):
        lines = {
            x: y for x in (*BROKEN, "hosts.example") for y in said.decode().splitlines() if x in y
        }
        assert all(cause in lines[zone] and "; " in lines[zone] for zone, cause in BROKEN.items())
        assert lines["hosts.example"].endswith("answers")
    daemon = serve("--spamd", "127.0.0.1:0", *flags)
    eventually(lambda: daemon.log.count("is set aside: it") == len(BROKEN))
    assert b"dns is not set" in run("doctor", *flags[2:], status=78).stdout


def test_a_list_is_probed_again_after_an_hour(engine_with, monkeypatch):
    listing = {"6.66.18.198.hosts.example": "A 127.0.0.2"}
    with Scripted(listing) as resolver:
        engine = engine_with(dns=resolver.address, address_blocklists=["hosts.example"])
        assert not added(engine, note(), REPORTED)
        resolver.records["2.0.0.127.hosts.example"] = "A 127.0.0.2"
        assert not added(engine, note(), REPORTED)
        monkeypatch.setattr(blocklists, "time", type("Later", (), {"monotonic": lambda: later}))
        later = time.monotonic() + 3_601
        assert added(engine, note(), REPORTED)


@pytest.mark.parametrize(
    ("zone", "test", "listings", "others"),
    [
        ("dbl.spamhaus.org", "test", ["1.2", "1.4"], ["1.102", "1.255"]),
        (f"{'k3y' * 9}.dbl.dq.spamhaus.net", "test", ["1.2"], ["1.103"]),
        ("multi.uribl.com", "test.uribl.com", ["0.2", "0.14"], ["0.1", "0.4"]),
        ("multi.surbl.org", "test.surbl.org", ["0.8", "0.64"], ["0.1"]),
        ("bl.example", "test", ["0.2", "0.40"], ["0.1"]),
    ],
)
def test_a_known_lists_codes_are_told_apart_and_its_key_is_kept(
    engine_with, zone, test, listings, others
):
    records = {f"c{x.replace('.', '-')}.example.{zone}": f"A 127.0.{x}" for x in listings + others}
    with Scripted(records | {f"{test}.{zone}": "A 127.0.0.2"}) as resolver:
        engine = engine_with(dns=resolver.address, domain_blocklists=[zone])
        mail = {code: letter(f"c{code.replace('.', '-')}.example") for code in listings + others}
        assert [code for code, raw in mail.items() if added(engine, raw)] == listings
        assert b"k3y" not in delivered(engine, Sent(mail[listings[0]], EVIL, ""))


def test_spamassassins_verdict_is_evidence_that_lasts_and_teaches_nothing(store, folder):
    (folder / "prefs").write_text("report_safe 0\nuse_bayes 0\nrequired_score -5\n")
    command = [need("spamassassin"), "--local", "--nocreate-prefs", "-p", folder / "prefs"]
    plain = hop(EVIL) + DOUBTFUL
    flagged = subprocess.check_output(command, input=plain, env={"HOME": folder})
    assert header(flagged, "X-Spam-Flag") == "YES" and GTUBE.encode() not in flagged
    flags, before = ("--trusted-filter", "SpamAssassin"), run("status", "--json").stdout
    mail = [
        run("check", *how, stdin=raw).stdout
        for how, raw in ((flags, flagged), (flags, plain), ((), flagged))
    ]
    assert [header(raw, "X-Spam") for raw in mail] == ["Yes", "Unsure", "Unsure"]
    assert b"SpamAssassin: it called this spam." in run("explain", stdin=mail[0]).stdout
    assert json.loads(run("status", "--json").stdout)["messages"] == json.loads(before)["messages"]


@pytest.mark.parametrize(
    ("layout", "counts"),
    [
        ("{said}{hop}{rest}", True),
        ("{hop}{rest}{said}X-Rspamd-Server: mx\n", True),
        ("{hop}{said}{rest}", False),
        ("{hop}Received: by a.example\n{said}{rest}", False),
    ],
)
@pytest.mark.parametrize("said", ["X-Spam: Yes\n", "X-Rspamd-Action: add header\n"])
def test_rspamds_verdict_counts_only_where_it_writes_it(engine_with, layout, counts, said):
    raw = layout.format(said=said, hop=hop(EVIL).decode(), rest="From: a@a.example\n") + "\nHi\n"
    scan = engine_with(trusted_filter="rspamd").scanner.scan(raw.encode())
    assert [x.token for x in scan.adjustments] == ["rspamd"] * counts
    assert not engine_with(trusted_filter="spamassassin").scanner.scan(raw.encode()).adjustments
