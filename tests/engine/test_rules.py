"""A rule that is confirmed takes effect, or its maker is told at once why not."""

import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter import Filter, SpamfilterError
from spamfilter.engine.senders import patterns
from tests.support.mail import letter, sent_by
from tests.support.running import judged, run

SAM = "sam@example.net"
LIST = "List-Id: Developers\n <Dev.Example.org>\n"
ACCOUNT = '[[accounts]]\nserver = "imap.example.net"\nuser = "Sam@example.net"\n'


def said(*arguments):
    return run("senders", *arguments).stdout.decode()


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("mailto:A%2Bb@example.org?subject=Hi", "a+b@example.org"),
        ("Ada <mailto:a@example.org>,", "a@example.org"),
        ("SMTP:a@example.org", "a@example.org"),
        ("'o'neil@example.org'", "o'neil@example.org"),
        ("Example.org.", "@example.org"),
        ("*@*.Bücher.example", "@.xn--bcher-kva.example"),
        ("*.example.org", "@.example.org"),
        (".xyz", "@.xyz"),
        ("root@localhost", "root@localhost"),
        ("ravi@gov.in", "ravi@gov.in"),
        ("List-Id: Us <Dev.Example.org>", "list:dev.example.org"),
    ],
)
def test_what_is_plainly_meant_is_mended(text, pattern):
    assert patterns.pattern_of(text) == pattern


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("@xyz", "give @.xyz"),
        ("@рф", "ending of a domain"),
        ("ada@gmail", "whole domain"),
        ("sales*@example.org", "wildcard"),
        ("ada@*.example.org", "wildcard"),
        ("ada@.example.org", "no address"),
        ("sip:ada@example.org", "no address"),
        ("%@example.org", "no address"),
        ("https://example.org/", "no address"),
        ("ada", "no address"),
        ("@.", "no address"),
        ("@4.5", "ends in a number"),
        ("*.exe", "never a file"),
        ("*@*.exe", "never a file"),
        ("invoice.pdf", "never a file"),
        ("list:dev@example.org", "List-Id"),
        ("ada\u200b@example.org", "invisible"),
    ],
)
def test_what_could_never_match_is_refused_with_the_cause(text, cause):
    with pytest.raises(SpamfilterError, match=cause):
        patterns.pattern_of(text)


@given(st.lists(st.sampled_from([*"@.*<>+' ü:", "a", "org", "list:", "mailto:", "b.example"])))
def test_every_pattern_that_is_taken_is_stable_and_matches_some_mail(pieces):
    try:
        pattern = patterns.pattern_of("".join(pieces))
    except SpamfilterError:
        return
    assert patterns.pattern_of(pattern) == patterns.pattern_of(patterns.shown(pattern)) == pattern
    address = "a@" + pattern.lstrip("@.") if pattern[0] == "@" else pattern
    assert pattern in patterns.matching(address, pattern.removeprefix("list:"))


@pytest.mark.parametrize("address", ["*@example.org", "*@*.org", "@a.org", "list:a@b.example"])
def test_a_sender_cannot_widen_the_rule_that_is_made_from_their_message(address):
    with pytest.raises(SpamfilterError):
        patterns.of_address(address)


def test_domains_below_and_lists_rank_by_how_specific_they_are(spamfilter):
    said("--block", "@.example", "@.b.shop.example", "pest@a.example", "list:ads.example.org")
    said("--allow", "@.shop.example", "list:dev.example.org")
    for sender, how, reason in [
        ("a@shop.example", {}, "allowed"),
        ("a@x.y.shop.example", {}, "allowed"),
        ("a@x.b.shop.example", {}, "blocked"),
        ("a@myshop.example", {}, "blocked"),
        ("a@a.example", {"headers": LIST, "check": "fail"}, "allowed"),
        ("pest@a.example", {"headers": LIST}, "blocked"),
        ("", {"headers": "List-Id: dev.example.org\n"}, "allowed"),
        ("a@example.org", {"headers": "List-Id: dev.example.org <a.example>\n"}, "model"),
        ("a@shop.example", {"headers": "List-Id: <ads.example.org>\n"}, "blocked"),
    ]:
        assert spamfilter.reason(sender, **how) == reason, (sender, how)


@pytest.mark.parametrize(
    ("user", "rule", "sender"),
    [
        (SAM, "kim@example.net", "kim@example.net"),
        ("sam@gmail.com", "kim@gmail.com", "kim@gmail.com"),
        ("sam@gmail.com", "@gmail.com", "kim@gmail.com"),
    ],
)
def test_a_colleague_or_a_friend_at_ones_provider_is_allowed(store, user, rule, sender):
    assert said("--user", user, "--allow", rule) == f"Changed 1 rule for {user}.\n"
    for to in (user, sender, ""):
        raw = sent_by(sender, to=to, headers=f"Delivered-To: {user}\n")
        assert judged(raw, "--user", user)["reason"] == "allowed"


def test_a_correspondent_at_ones_provider_is_believed_and_one_in_ones_domain_is_not(spamfilter):
    run("train", "--sent", "-", stdin=letter("kim@gmail.com, kim@example.net"))
    headers = "Delivered-To: sam@gmail.com\n"
    assert spamfilter.reason("kim@gmail.com", headers=headers) == "correspondent"
    assert spamfilter.reason("kim@example.net", headers=headers) == "model"


@pytest.mark.parametrize("source", ["sent mail", "account", "alias", "name"])
def test_ones_own_address_is_never_allowed_by_from_alone(store, folder, monkeypatch, source):
    settings = {"account": ACCOUNT, "alias": f'aliases = {{ "{SAM}" = "sam" }}'}.get(source, "")
    (folder / "config.toml").write_text(f'trusted_authserv = ["mx.example.net"]\n{settings}')
    monkeypatch.setenv("SPAMFILTER_CONFIG", str(folder / "config.toml"))
    user = {"alias": "sam", "name": SAM}.get(source)
    if source == "sent mail":
        run("train", "--sent", "-", stdin=letter("ada@example.org"))
    (folder / "me.vcf").write_text(f"BEGIN:VCARD\nVERSION:3.0\nFN:Sam\nEMAIL:{SAM}\nEND:VCARD\n")
    told = said("--import", folder / "me.vcf", *(["--user", user] if user else []))
    assert f"{SAM} is your own address" in told and "not set" not in told
    with Filter() as spamfilter:
        for how, reason in [
            ({"to": "undisclosed-recipients:;"}, "model"),
            ({"to": "a@b.example", "headers": "Delivered-To: box7@host.example\n"}, "model"),
            ({"check": "pass"}, "allowed"),
        ]:
            raw = sent_by("Sam+x@example.net", **how)
            assert spamfilter.classify(raw, user=user).reason == reason


def test_before_ones_addresses_are_known_that_is_said_and_the_message_tells(store):
    assert "not known yet" in said("--allow", SAM, "ada@example.org")
    hop = "Received: from a (a [203.0.113.9]) by mx.example.net; 3 Mar 2026 10:15 +0000\n"
    assert judged(sent_by(SAM))["reason"] == "model"
    inner = "Delivered-To: sam@localhost\n"
    assert judged(sent_by(SAM, headers=inner))["reason"] == "model"
    assert judged(sent_by("ada@example.org", to="", headers=inner))["reason"] == "allowed"
    assert judged(sent_by(SAM, to="", headers=hop))["reason"] == "model"
    assert judged(sent_by("ada@example.org", to="", headers=hop))["reason"] == "allowed"


def test_a_rule_for_ones_own_domain_says_what_it_needs(store):
    told = said("--user", SAM, "--allow", "@.example.net", "@example.org")
    assert "@.example.net covers your own domain" in told and "trusted_authserv" in told
    assert "Neither is set" in told and "example.org" not in told
    for sender in ("admin@example.net", "admin@help.example.net"):
        assert judged(sent_by(sender, to=""), "--user", SAM)["reason"] == "model"
        assert "your own domain" in said("--user", SAM, "--test", sender)
    with Filter() as spamfilter, pytest.warns(UserWarning, match="own domain"):
        spamfilter.allow("@example.net", user=SAM)


def test_a_rule_for_a_registrys_own_domain_says_that_it_covers_none_below(empty_store):
    assert "give @.co.uk" in said("--block", "*@co.uk")


def test_writing_on_someones_behalf_does_not_make_their_address_ones_own(empty_store):
    run("train", "--sent", "-", stdin=letter("a@b.example", "Sender: kim@example.org\n"))
    assert "own" not in said("--allow", SAM) and "own" in said("--allow", "kim@example.org")


def test_a_rule_for_a_user_whose_account_goes_by_the_sites_says_so(empty_store, folder):
    (folder / "config.toml").write_text(ACCOUNT)
    told = said("--config", folder / "config.toml", "--user", SAM, "--block", "a@example.org")
    assert "goes by the rules of the site; leave out --user" in told


def test_test_names_the_deciding_rule_and_domains_are_shown_in_their_own_letters(empty_store):
    assert "Taking *@*.bücher.example as @.bücher.example." in said("--block", "*@*.bücher.example")
    said("--user", "kim", "--allow", "zoe@xn--bcher-kva.example")
    assert said() == "block  @.bücher.example\n"
    assert json.loads(said("--json")) == {"rules": {"@.xn--bcher-kva.example": "block"}}
    test = ("--user", "kim", "--test")
    assert said(*test, "Zoe+a@Bücher.example") == "allow  zoe@bücher.example  (a rule of kim)\n"
    assert said(*test, "a@b.bücher.example") == "block  @.bücher.example  (a rule of the site)\n"
    assert said(*test, "a@example.org").startswith("No rule covers a@example.org")
    assert json.loads(said(*test, "zoe@bücher.example", "--json"))["rule"]["user"] == "kim"


def test_a_stored_rule_that_is_now_refused_is_pointed_out_and_can_be_removed(empty_store):
    said("--block", "@a.example", "@b.example")
    with closing(sqlite3.connect(empty_store / "ledger.sqlite")) as database, database:
        for new, old in (("rule:@xyz", "%@a.%"), ("rule:mailto:a@example.org", "%@b.%")):
            database.execute("UPDATE spamfilter_notes SET key = ? WHERE key LIKE ?", (new, old))
    assert run("senders").stderr.count(b"matches no mail") == 2
    assert "Changed 2 rules" in said("--remove", "@xyz", "mailto:a@example.org")
    assert "There are no rules" in said()


@pytest.mark.parametrize(
    ("sender", "check"), [("ada@example.org", "fail"), (SAM, None), ("admin@example.net", None)]
)
def test_an_allow_that_does_not_hold_leaves_the_sites_block_in_force(spamfilter, sender, check):
    said("--block", "@example.org", "@example.net")
    said("--user", SAM, "--allow", "ada@example.org", SAM, "@example.net")
    assert spamfilter.reason(sender, check=check, user=SAM) == "blocked"
    assert spamfilter.reason(sender, check="pass", user=SAM) == "allowed"


@pytest.mark.parametrize(
    ("text", "rules", "named"),
    [
        (
            "required_score 4.5\nreport_contact\tdesk@x.example\nok_locales en\n",
            [],
            ["4.5", "desk@", "ok_locales"],
        ),
        ("a@x.example Ann Lee\nour_team b@x.example\nDr.No\n", ["a@x.example"], ["b@", "Dr.No"]),
        ("4.5\n*.exe\nx.example\nsee y.example\n", ["@x.example"], ["4.5", "exe", "see y"]),
        ("pest@x.example REJECT\nkim@x.example OK\n", [], ["pest@", "kim@"]),
        (
            "Zoë Doe,zoe@x.example,www.x.example\nLee,,lee.example\n"
            '"A B";a@x.example\nKim k@x.example',
            ["a@x.example", "k@x.example", "zoe@x.example"],
            ["lee.example"],
        ),
        (
            "BEGIN:VCARD\nEMAIL:gmail.com\nEMAIL:@x.example\nEMAIL:*@y.example\n"
            "NOTE:a\u2028Email: no@x.example\x0cBegin: 9\nEMAIL:a@x.example\nEND:VCARD\n",
            ["a@x.example"],
            ["gmail.com", "@x.example", "@y.example"],
        ),
    ],
    ids=["settings", "names", "not domains", "an access table", "a table", "vcards"],
)
def test_only_what_is_plainly_a_rule_is_imported(empty_store, folder, text, rules, named):
    (folder / "list").write_text(text)
    told = run("senders", "--import", folder / "list", status=None).stderr.decode().splitlines()
    assert [*json.loads(said("--json"))["rules"]] == rules
    assert len(told) == len(named) and all(map(str.__contains__, told, named))
