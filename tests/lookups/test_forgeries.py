"""Forgeries are spam, and honest mail that came a long way round is not."""

import pytest

from spamfilter import Filter
from spamfilter.engine import Purpose
from spamfilter.verdict import Envelope
from tests.support import senders
from tests.support.mail import header, shop
from tests.support.resolvers import Scripted, txt
from tests.support.results import gmail
from tests.support.senders import (
    ELSEWHERE,
    EVIL,
    HOME,
    KNOWN,
    SAM,
    SITE,
    Sent,
    delivered,
    direct,
    hop,
    letter,
    plain_forgery,
    unchecked,
    verdict,
)

NEW_RELAYS = senders.through_a_new_list, senders.changed_by_a_new_forwarder
NEW_RELAYS += senders.through_the_forgers_own_list, senders.with_an_invented_hop


@pytest.fixture
def engine(world, engine_with):
    return engine_with(dns=world.address)


def teach_usual(engine, world, ways=senders.USUAL):
    mail = (way(world, x, b"Note %d" % n) for way in ways for x in KNOWN for n in range(3))
    engine.teach("ham", *(delivered(engine, sent) for sent in mail))


def test_each_forgery_of_a_known_sender_is_caught_and_their_real_mail_is_not(world, engine):
    teach_usual(engine, world)
    for way in {*senders.FORGED, *senders.HONEST}.difference(NEW_RELAYS):
        found = [verdict(engine, way(world, domain)) for domain in KNOWN]
        wanted = (way in senders.FORGED,) * 2
        assert [(x.reason == "forged", x.verdict == "spam") for x in found] == [wanted] * 3, way


@pytest.mark.parametrize("way", NEW_RELAYS)
def test_a_new_relay_excuses_a_failure_only_if_the_domain_asks_for_nothing(world, engine, way):
    teach_usual(engine, world, [direct])
    assert [verdict(engine, way(world, x)).verdict for x in KNOWN] == ["spam", "unsure", "unsure"]


@pytest.mark.parametrize("way", [*NEW_RELAYS, senders.forwarded_unsigned, plain_forgery])
def test_one_rescue_makes_a_route_known_until_it_is_taken_back(world, engine, way):
    first, later = (way(world, "reject.example", text) for text in (b"Plums", b"A quince tart"))
    rescued = delivered(engine, first)
    assert header(rescued, "X-Spam-Reason") == "forged"
    for taken_back in ("spam", None):
        engine.teach("ham", rescued)
        assert verdict(engine, later).reason != "forged"
        engine.teach(taken_back, rescued)
        assert verdict(engine, later).reason == "forged"


@pytest.mark.parametrize("way", [senders.through_a_list, senders.forwarded_unsigned])
def test_mail_from_before_the_look_ups_shows_the_usual_routes(world, engine, way):
    engine.teach("ham", unchecked(way(world, "watch.example")))
    assert verdict(engine, way(world, "reject.example")).reason != "forged"
    assert verdict(engine, senders.with_the_usual_lists_fields(world, KNOWN[0])).reason == "forged"


@pytest.mark.parametrize("way", [plain_forgery, senders.through_the_forgers_own_list])
def test_junking_a_forgery_costs_the_real_sender_no_trust(world, engine, way):
    teach_usual(engine, world, [direct])
    engine.teach("spam", delivered(engine, way(world, "bare.example", b"Pay this supplier today.")))
    assert verdict(engine, direct(world, "bare.example")).reason == "known"


def test_behind_a_gateway_of_ours_the_host_before_it_is_checked(world, engine_with):
    engine = engine_with(dns=world.address, trusted_relays=[ELSEWHERE])
    mail = (way(world, "reject.example") for way in (senders.unsigned, plain_forgery))
    passed_on = (Sent(hop(x.client, "gateway.example") + x.raw, ELSEWHERE, x.sender) for x in mail)
    assert [verdict(engine, sent).reason for sent in passed_on] == ["starter", "forged"]


def test_a_stranger_is_forged_only_if_their_domain_says_so(world, engine):
    reasons = [verdict(engine, plain_forgery(world, domain)).reason for domain in KNOWN]
    assert reasons == ["forged", "starter", "starter"]


def test_a_second_address_in_from_hides_no_forgery(engine):
    raw = b"From: a@evil.example\n" + letter("reject.example")
    assert verdict(engine, Sent(raw, EVIL, "a@evil.example")).reason == "forged"
    fourth = b"From: a@a.example, a@b.example\n" + raw
    unclosed = letter("reject.example").replace(b"From: ", b"From: Kim (<")
    found = [verdict(engine, Sent(x, EVIL, "a@evil.example")).verdict for x in (fourth, unclosed)]
    assert found == ["unsure", "spam"]


def test_a_route_that_no_person_confirmed_leaves_a_failure_unsure(world, engine):
    teaching, forgery = engine.teaching(engine.owner), plain_forgery(world, "reject.example")

    def leave_in_place(sent):
        mail = engine.reader.examine(delivered(engine, sent), Purpose.TEACH)
        teaching.record([teaching.lesson(mail, "ham")._replace(origin="left")])

    leave_in_place(
        Sent(letter("evil.example", fields="X-Forwarded-For: a\n"), EVIL, "a@evil.example")
    )
    assert verdict(engine, forgery).verdict == "spam"
    leave_in_place(sent := senders.with_an_invented_hop(world, "watch.example"))
    assert verdict(engine, forgery).verdict == "unsure"
    engine.teach("ham", delivered(engine, sent))
    assert verdict(engine, forgery).verdict == "ham"


def test_sent_mail_shows_that_the_owners_domain_is_in_use_here(world, engine):
    teaching = engine.teaching(engine.owner)
    teaching.note_sent(teaching.notes_of_sent(engine.reader.examine(letter(SITE, name="sam"))))
    assert verdict(engine, plain_forgery(world, SITE)).reason == "forged"


def test_the_sites_own_domain_is_guarded_from_outside_alone(world, engine):
    forgery = senders.with_its_own_return_path(world, SITE)
    assert verdict(engine, forgery).verdict == "unsure"  # nothing shows yet that its mail passes
    engine.teach("ham", hop(HOME, how="ESMTPSA") + letter(SITE, b"Plums", name="ada"))
    others = senders.through_the_forgers_own_list(world, SITE), plain_forgery(world, f"a.{SITE}")
    assert [verdict(engine, sent).reason for sent in others] == ["forged"] * 2
    assert verdict(engine, forgery).reason == "forged"
    assert verdict(engine, direct(world, SITE)).verdict == "ham"
    assert verdict(engine, forgery._replace(client="192.168.1.20")).verdict == "ham"
    for how, reason in (("ESMTPSA", "starter"), ("ESMTP", "forged")):  # behind a content filter
        raw, envelope = hop(EVIL, how=how) + forgery.raw, Envelope((SAM,), f"kim@{SITE}", EVIL)
        assert engine.scanner.scan(raw, envelope).verdict.reason == reason
    claimed = forgery._replace(raw=hop(EVIL, how="ESMTPSA") + forgery.raw)
    assert verdict(engine, claimed).reason == "forged"


def test_the_sites_own_domain_is_not_guarded_if_its_good_mail_fails(world, engine):
    form = Sent(letter(SITE, name="form"), ELSEWHERE, "www@club.example")
    engine.teach("ham", unchecked(form), delivered(engine, direct(world, SITE, b"Plums")))
    assert verdict(engine, form._replace(raw=letter(SITE, b"Plums", name="form"))).verdict == "ham"
    assert verdict(engine, plain_forgery(world, SITE)).reason == "forged"
    others = (form._replace(raw=letter(SITE, name=name)) for name in ("desk", "shop"))
    engine.teach("ham", *(delivered(engine, sent) for sent in others))
    assert verdict(engine, plain_forgery(world, SITE)).reason != "forged"


@pytest.mark.parametrize(
    ("record", "domain", "reason"),
    [
        ("p=quarantine", "a.example", "forged"),
        ("P=Reject; pct=50", "a.example", "forged"),
        ("p=quarantine; pct=0", "a.example", "starter"),
        ("p=reject", "mail.a.example", "forged"),
        ("p=reject; sp=none", "mail.a.example", "starter"),
        ("p=nonsense", "a.example", "starter"),
        ("p=reject", "b.a.example", "starter"),
        ("p=reject; aspf=s", "b.a.example", "forged"),
    ],
)
def test_a_dmarc_record_is_read_as_the_rfc_has_it(engine_with, record, domain, reason):
    records = {"_dmarc.a.example": txt(f"v=DMARC1; {record}"), "a.example": txt("v=spf1 +all")}
    with Scripted(records) as resolver:
        sender = "a@a.example" if domain[0] == "b" else "a@evil.example"
        sent = Sent(letter(domain), EVIL, sender)
        assert verdict(engine_with(dns=resolver.address), sent).reason == reason


def test_a_forger_cannot_hide_behind_a_slow_domain_of_their_own(engine_with):
    records = {"_dmarc.a.example": txt("v=DMARC1; p=reject"), "evil.example": "TIMEOUT"}
    with Scripted(records) as resolver:
        engine = engine_with(dns=resolver.address)
        assert verdict(engine, Sent(letter("a.example"), EVIL, "a@evil.example")).reason == "forged"


def test_an_established_domain_gets_its_credit_only_with_a_pass(engine_with):
    with Scripted({"paypal.com": txt(f"v=spf1 ip4:{HOME}")}) as resolver:
        engine, unasked = engine_with(dns=resolver.address), engine_with()
        passed, unproven = (verdict(engine, Sent(shop(), x, "a@paypal.com")) for x in (HOME, EVIL))
    credit = {x.cause: x.amount for x in unasked.scanner.scan(shop()).explanation().terms}
    claimed = verdict(unasked, Sent(shop(), EVIL, "")).score
    assert credit["credit"] < -1
    assert unproven.score == pytest.approx(claimed - credit["credit"])
    assert passed.score == pytest.approx(claimed + credit["credit"])


def result(said, server="mx.example.net"):
    return f"Authentication-Results: {server}; {said}\n".encode()


@pytest.fixture
def trusting(engine_with):
    """It has no look-ups of its own, and knows kim@example.org by its servers' results."""
    engine = engine_with(trusted_authserv=["mx.example.net", ".google.com"])
    engine.teach(
        "ham", *(result("dmarc=pass") + letter("example.org", b"%d" % n) for n in range(3))
    )
    return engine


def test_a_forwarders_return_path_counts_from_the_envelope_too(trusting):
    raw = result("dmarc=fail") + letter("example.org")
    paths = "kim@example.org", "SRS0=ab12=XY=example.org=kim@alumni.example"
    assert [verdict(trusting, Sent(raw, EVIL, x)).reason for x in paths] == ["forged", "starter"]


def test_a_providers_own_seal_is_no_sign_of_forwarding(trusting):
    raw = gmail("fail").encode() + letter("example.org")
    ours, theirs = (b"ARC-Seal: i=1; d=%s; s=a; b=A\n" % x for x in (b"google.com", b"a.example"))
    mail = ours + raw, ours + theirs + raw
    assert [trusting.scanner.scan(x).verdict.reason for x in mail] == ["forged", "starter"]


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        ("(p=REJECT sp=NONE dis=NONE)", "forged"),
        ("(p=quarantine dis=none)", "forged"),
        ("(p=REJECT sp=REJECT dis=NONE arc=pass)", "starter"),
        ("action=oreject", "forged"),
        ("(p=NONE sp=REJECT dis=NONE)", "starter"),
        ("", "starter"),
    ],
)
def test_a_trusted_server_can_tell_what_the_domain_asks_for(trusting, said, reason):
    raw = result(f"dmarc=fail {said} header.from=new.example") + letter("new.example")
    assert trusting.scanner.scan(raw).verdict.reason == reason


def test_a_trusted_servers_pass_beats_our_failure(world, engine_with):
    engine = engine_with(dns=world.address, trusted_authserv=["mx.example.net"])
    sent = plain_forgery(world, "reject.example")
    assert verdict(engine, sent._replace(raw=result("dmarc=pass") + sent.raw)).verdict == "ham"


@pytest.mark.parametrize(
    ("server", "said"),
    [
        ("mx.example.net/4F2A91", "dkim=pass header.d=xn--bcher-kva.example"),
        ('(a; b) "mx.example.net" (c) 1', "dkim=pass header.d=bücher.example"),
        ("mx.example.net", "dmarc=pass header.from=BÜCHER.example"),
        ("mx.example.net", 'dkim (a) / 1 (b) = (c) pass header (d) . (e) i = "@bücher.example"'),
        ("mx.example.net", f"dkim=pass ({'long ' * 500}) header.d=bücher.example"),
        ("MX.bücher.example", "spf=pass smtp.mailfrom=a@bücher.example"),
    ],
    ids=range(6),
)
def test_no_form_that_the_rfc_allows_loses_a_pass(empty_store, monkeypatch, server, said):
    monkeypatch.setenv("SPAMFILTER_TRUSTED_AUTHSERV", "mx.example.net, mx.bücher.example")
    with Filter() as spamfilter:
        mail = [result(said, server) + letter("bücher.example", b"%d" % n) for n in range(4)]
        for raw in mail[:3]:
            spamfilter.learn(raw, "ham")
        assert spamfilter.classify(mail[3]).reason == "known"
