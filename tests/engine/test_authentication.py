"""Whose `Authentication-Results` are believed."""

import pytest

from spamfilter import Filter
from spamfilter.features import checks
from spamfilter.mail import providers, reports
from spamfilter.mail.message import parse
from tests.support.mail import HAM, note, sent_by
from tests.support.results import FROM, PROVIDERS, dmarc, hop, microsoft, result

EVERY_NAME = [name for name, _ in PROVIDERS.values()]
MX, SIGNED = "mx.example.net", "dkim=pass header.d=example.org"
OUR_HOP = hop(f"{FROM} by {MX} with ESMTP")
at_each_provider = pytest.mark.parametrize(("name", "fields"), PROVIDERS.values(), ids=PROVIDERS)


def outcome(fields, trusted=(*EVERY_NAME, MX), **how):
    found = reports.of(parse(fields.encode() + note()))
    return checks.outcome(found, trusted, "example.org", **how)


def test_init_knows_each_providers_name():
    assert {providers.authserv_at(x.server.upper() + ":993") for x in providers.PROVIDERS} == {
        *EVERY_NAME
    }


@at_each_provider
def test_a_providers_result_counts_once_it_is_trusted(name, fields):
    others = [each for each in EVERY_NAME if each != name] + [f".{name[2:]}"]
    for said, found in (("pass", "pass"), ("fail", "fail"), ("none", "")):
        assert (outcome(fields(said), [name]), outcome(fields(said), others)) == (found, "")
    fetched = hop("from imap.example [203.0.113.5] by home with IMAP (fetchmail-6.4)")
    assert outcome(fields("pass", 1), [name]) == "pass"
    assert outcome(fetched + fields("pass"), [name]) == "pass"


@at_each_provider
@pytest.mark.parametrize("forger", PROVIDERS)
def test_no_copy_of_any_providers_fields_beats_the_real_ones(name, fields, forger):
    whole = PROVIDERS[forger][1]("pass")
    bare = "".join(line for line in whole.splitlines(True) if line.startswith("Auth"))
    for forged in (whole, bare, result(f"mx{name}", SIGNED)):
        assert outcome(fields("none") + forged) == ""
        assert outcome(fields("fail") + forged) == "fail"


@at_each_provider
@pytest.mark.parametrize("client", ["203.0.113.9", "IPv6:2001:db8::9"])
def test_a_providers_name_is_of_no_use_in_mail_that_another_host_took(name, fields, client):
    for helo in ("out.example.org", "[10.0.0.1]", f"mx{name}", f"a by mx{name} with imap"):
        taken = hop(f"from {helo} (unknown [{client}]) by small.example with ESMTP")
        assert outcome(taken + fields("pass")) == ""


def test_a_nameless_field_counts_only_just_above_where_microsoft_took_the_mail_in():
    *later, _, entry = microsoft("none").splitlines(True)
    unchecked = "".join(later) + entry
    assert outcome(unchecked + result("", dmarc("pass"))) == ""
    assert outcome(unchecked + microsoft("pass")) == ""
    assert outcome(result("", dmarc("pass")) + OUR_HOP) == ""
    assert outcome(microsoft("bestguesspass")) == "pass"


@pytest.mark.parametrize(
    ("fields", "found"),
    [
        (["dkim=none", OUR_HOP, dmarc("pass")], ""),
        (["none", OUR_HOP, SIGNED], ""),
        (["dkim=pass header.d=pest.example", dmarc("pass")], ""),
        (["dkim=fail header.d=example.org", SIGNED], ""),
        ([dmarc("none"), dmarc("pass")], ""),
        (["dmarc=pass header.from=pest.example"], ""),
        ([f"dkim=pass header.d=relay.example; {SIGNED}"], "pass"),
        ([OUR_HOP, dmarc("none"), "spf=none", SIGNED], "pass"),
        (["spf=pass", dmarc("pass"), "dkim=none", OUR_HOP], "pass"),
        (["dkim=none", dmarc("pass"), OUR_HOP], "pass"),
        ([OUR_HOP, "spf=pass", dmarc("pass")], "pass"),
        ([OUR_HOP, "dkim=none", dmarc("pass"), OUR_HOP], ""),
        (["dkim=none", OUR_HOP, dmarc("fail")], "fail"),
    ],
)
def test_the_topmost_result_is_final_and_a_lower_pass_is_the_senders(fields, found):
    assert outcome("".join(x if x == OUR_HOP else result(MX, x) for x in fields)) == found


def test_a_milter_believes_no_hop_as_a_boundary_and_no_providers_name():
    assert outcome(result(MX, dmarc("pass")) + result(MX, "dkim=none"), hides_hop=True) == "pass"
    forged = result(MX, "dkim=none") + result(MX, dmarc("pass")) + OUR_HOP
    for fields in (forged, *(fields("pass") for _, fields in PROVIDERS.values())):
        assert (outcome(fields), outcome(fields, hides_hop=True)) == ("pass", "")


@at_each_provider
def test_a_record_is_kept_before_the_provider_is_trusted(store, monkeypatch, name, fields):
    with Filter() as spamfilter:
        for number in range(3):
            spamfilter.learn(fields("pass", number).encode() + note(number), "ham")
    monkeypatch.setenv("SPAMFILTER_TRUSTED_AUTHSERV", f"*{name.upper()}")
    with Filter() as spamfilter:
        mail = (sent_by("ada@example.org", HAM, headers=fields(x, 7)) for x in ("pass", "fail"))
        assert [spamfilter.classify(raw).reason for raw in mail] == ["known", "forged"]
