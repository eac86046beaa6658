"""A resolver that fails changes no verdict, and a message cannot make us ask without end."""

import asyncio

import dns.message
import dns.rcode
import dns.rrset
import pytest

from spamfilter import Filter
from spamfilter.engine.examining import MOST_DOMAINS
from spamfilter.lookups import resolver as resolving
from spamfilter.lookups import signatures, spf
from tests.support.mail import SAMPLES, shop
from tests.support.resolvers import Scripted, Unbound, txt
from tests.support.running import free_port, run
from tests.support.senders import EVIL, HOME, KNOWN, Sent, delivered, direct, letter, verdict

LISTS = {"address_blocklists": ["hosts.example"], "domain_blocklists": ["domains.example"]}


def replying(rcode=dns.rcode.NOERROR, answer=None, authority=None, name=None):
    def reply(query):
        asked = query.question[0].name
        response = dns.message.make_response(dns.message.make_query(name, "A") if name else query)
        response.id = query.id
        response.set_rcode(rcode)
        for section, record in ((response.answer, answer), (response.authority, authority)):
            section += [dns.rrset.from_text(asked, 0, "IN", *record)] if record else []
        return response.to_wire()

    return reply


FAULTS = {
    "silent": lambda query: None,
    "failing": replying(dns.rcode.SERVFAIL),
    "refusing": replying(dns.rcode.REFUSED),
    "garbled": lambda query: query.to_wire()[:2] + b"\xff" * 40,
    "an echo": lambda query: query.to_wire(),
    "cut short": lambda query: query.to_wire()[:2] + b"\x83" + query.to_wire()[3:],
    "another question": replying(dns.rcode.NXDOMAIN, name="other.example"),
    "a referral": replying(authority=("NS", "a.example.")),
    "an address for everything": replying(answer=("A", "203.0.113.1")),
    "a listing for everything": replying(answer=("A", "127.0.0.2")),
}


@pytest.mark.parametrize("fault", [*FAULTS, "slow", "not there"])
def test_a_resolver_that_fails_leaves_each_verdict_as_it_was(
    world, engine_with, monkeypatch, fault
):
    working = engine_with(dns=world.address)
    lessons = (direct(world, domain, b"%d" % n) for domain in KNOWN for n in range(3))
    working.teach("ham", *(delivered(working, sent) for sent in lessons))
    mail = [direct(world, domain) for domain in KNOWN] + [Sent(shop(), HOME, "a@paypal.com")]
    monkeypatch.setattr(resolving, "SECONDS", 0.1)
    with Scripted(delay=5 if fault == "slow" else 0) as resolver:
        resolver.answer = FAULTS.get(fault, resolver.answer)
        address = f"127.0.0.1:{free_port()}" if fault == "not there" else resolver.address
        failing, without = engine_with(dns=address, **LISTS), engine_with()
        assert [verdict(failing, x) for x in mail] == [verdict(without, x) for x in mail]
        assert "dmarc=temperror" in verdict(failing, mail[0]).headers[0][1]


def test_a_silent_resolver_is_given_a_rest_but_a_silent_domain_earns_none(engine_with):
    sent = Sent(letter("evil.example"), EVIL, "a@evil.example")
    with Scripted(dict.fromkeys(["evil.example", "_dmarc.evil.example"], "TIMEOUT")) as resolver:
        engine, counts = engine_with(dns=resolver.address), []
        for answer in (resolver.answer, FAULTS["silent"], resolver.answer):
            resolver.answer, resolver.asked = answer, []
            verdict(engine, sent)
            counts.append(len(resolver.asked))
    assert [count > 0 for count in counts] == [True, True, False]


def test_an_answer_with_too_many_records_is_not_read(engine_with):
    records = [txt("v=spf1 +all"), *(txt(f"{n}") for n in range(1_000))]
    with Unbound({"a.example": records, "b.example": records[:100]}) as resolver:
        engine = engine_with(dns=resolver.address)
        found = [
            verdict(engine, Sent(letter(x), HOME, f"a@{x}")) for x in ("a.example", "b.example")
        ]
    assert "spf=temperror" in found[0].headers[0][1] and "spf=pass" in found[1].headers[0][1]


def test_a_lost_question_is_sent_again(engine_with):
    with Scripted({"_dmarc.a.example": txt("v=DMARC1; p=reject")}) as resolver:
        answer = resolver.answer
        resolver.answer = lambda query: answer(query) if len(resolver.asked) > 2 else None
        engine = engine_with(dns=resolver.address)
        assert verdict(engine, Sent(letter("a.example"), EVIL, "a@a.example")).reason == "forged"


def test_a_record_too_large_for_a_datagram_is_fetched(engine_with):
    hosts = " ".join(f"ip4:203.0.113.{n}" for n in range(150))
    with Unbound({"a.example": txt(f"v=spf1 {hosts} ip4:{HOME} -all")}) as resolver:
        found = verdict(
            engine_with(dns=resolver.address), Sent(letter("a.example"), HOME, "a@a.example")
        )
    assert "spf=pass" in found.headers[0][1]


@pytest.mark.parametrize(
    "record",
    [
        "include:evil.example",
        "redirect=evil.example",
        "mx:0.example mx:1.example mx:2.example mx:3.example mx:4.example",
        f"a:a.{'a' * 8_000}!",
    ],
    ids=["a loop", "a loop of redirects", "many servers", "a long term"],
)
def test_a_message_gets_only_so_many_questions(engine_with, record):
    records = {"evil.example": txt(f"v=spf1 {record}")}
    for n in range(5):
        records[f"{n}.example"] = [f"MX 1 {n}{each}.example." for each in range(10)]
        records |= {f"{n}{each}.example": "A 192.0.2.1" for each in range(10)}
    signature = (
        "DKIM-Signature: v=1; a=rsa-sha256; d=evil.example; s=s{}; h=from; bh=AAAA; b=AAAA\n"
    )
    links = "".join(f"https://link{n}.example/\n" for n in range(1_000)).encode()
    raw = letter("evil.example", links, "".join(map(signature.format, range(100))))
    with Scripted(records) as resolver:
        found = verdict(
            engine_with(dns=resolver.address, **LISTS), Sent(raw, EVIL, "a@evil.example")
        )
    asked = {*resolver.asked}
    of_lists = {x for x in asked if x.endswith(("hosts.example", "domains.example"))}
    keys = {x for x in asked if "_domainkey" in x}
    assert (len(of_lists), len(keys)) == (1 + MOST_DOMAINS + 4, signatures.MOST_SIGNATURES)
    assert len(asked - of_lists - keys - {"localhost"}) <= spf.MOST_QUESTIONS + 1
    assert "spf=permerror" in found.headers[0][1]


def test_nothing_is_asked_unless_dns_is_set_and_the_mail_is_new(engine_with, empty_store):
    sent = Sent(letter("a.example"), EVIL, "a@a.example")
    with Scripted({"_dmarc.a.example": txt("v=DMARC1; p=reject")}) as resolver:
        assert verdict(engine_with(**LISTS), sent).headers[0][0] == "X-Spam"
        stamped = delivered(engine_with(dns=resolver.address), sent)
        resolver.asked.clear()
        flags = "--dns", resolver.address, "--domain-blocklists", "domains.example"
        again = run("check", *flags, stdin=stamped).stdout
        assert b"reason forged" in run("explain", *flags, stdin=again).stdout
        run("train", *flags, "--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham")
        run("rebuild", *flags)
        run("eval", *flags, "--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham")
        assert resolver.asked == []
        run("check", *flags, stdin=stamped.replace(b"pears", b"plums"))  # not what was signed
        assert resolver.asked


def test_a_program_with_an_event_loop_can_classify(world, empty_store, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_DNS", world.address)

    async def reason():
        with Filter() as spamfilter:
            return spamfilter.classify(letter("reject.example"), client=EVIL).reason

    assert asyncio.run(reason()) == "forged"


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--dns", "ns.example:53"), ("--address-blocklists", "zen"), ("--trusted-filter", "x")],
)
def test_a_wrong_setting_is_named(flag, value):
    assert f"{flag} must be".encode() in run("status", flag, value, status=64).stderr
