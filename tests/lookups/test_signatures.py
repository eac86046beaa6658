"""DKIM, on mail that the real OpenDKIM has signed."""

import base64
import re

import pytest
from dkim.canonicalization import Relaxed, Simple
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.lookups.signatures import canonical
from tests.support.mail import crlf
from tests.support.opendkim import OpenDkim
from tests.support.resolvers import Scripted, txt
from tests.support.senders import letter

DOMAIN = "watch.example"
# With `simple` headers, most of OpenDKIM's Ed25519 signatures fail its own check.
RELAXED = "Canonicalization relaxed/relaxed\n"


@pytest.fixture
def results(world, engine_with):
    def of(raw, resolver=world):
        findings = engine_with(dns=resolver.address).scanner.scan(raw).findings
        return [each.result for each in findings if each.method == "dkim"]

    return of


@pytest.mark.parametrize(
    "how", [("rsa", "simple/simple"), ("rsa", "relaxed/relaxed"), ("ed25519", "relaxed/simple")]
)
def test_whole_or_damaged_mail_gets_opendkims_result(world, results, how):
    raw = world.signed(letter(DOMAIN), DOMAIN, how[0], f"Canonicalization {how[1]}\n")
    changes = (b"\n", b"\n"), (b"ripe", b"sour"), (b"Orchard", b"Plums"), (b"some.", b"some. \t")
    changes += (b": Orchard", b":\n Orchard"), (b"some.\n", b"some.\n\n\n")
    mail = [raw.replace(*change) for change in changes]
    with OpenDkim.verifier(DOMAIN) as verifier:
        theirs = [[re.search(rb"dkim=(\w+)", verifier.added(x))[1].decode()] for x in mail]
    assert theirs[:3] == [["pass"], ["fail"], ["fail"]]
    assert [*map(results, mail)] == [*map(results, map(crlf, mail))] == theirs


def test_every_signature_is_tried_and_the_authors_first(world, results):
    raw = world.signed(world.signed(letter(DOMAIN), DOMAIN), DOMAIN, "ed25519", RELAXED)
    broken = raw.replace(b"s=ed25519", b"s=gone")
    assert (results(raw), results(broken)) == (["pass", "pass"], ["permerror", "pass"])
    others = raw[: raw.index(b"DKIM-Signature", 1)].replace(DOMAIN.encode(), b"evil.example")
    assert results(others * 100 + raw) == ["pass"] * 2 + ["permerror"] * 8


def test_a_length_tag_earns_no_pass_for_what_follows(world, results):
    raw = world.signed(letter(DOMAIN), DOMAIN, "rsa", "BodyLengthDB refile:ROOT/table\n")
    assert b" l=" in raw.replace(b"\t", b" ")
    assert (results(raw), results(raw + b"Pay this.\n")) == (["pass"], ["fail"])


def test_a_key_that_would_take_seconds_to_use_is_not_used(world, results):
    def wrapped(tag, content):
        return bytes([tag, 0x82]) + len(content).to_bytes(2) + content

    numbers = wrapped(0x30, wrapped(2, b"\x7f" * 512) * 2)
    algorithm = bytes.fromhex("300d06092a864886f70d0101010500")
    key = base64.b64encode(wrapped(0x30, algorithm + wrapped(3, b"\0" + numbers))).decode()
    with Scripted({f"rsa._domainkey.{DOMAIN}": txt(f"p={key}")}) as resolver:
        assert results(world.signed(letter(DOMAIN), DOMAIN), resolver) == ["permerror"]


@given(st.lists(st.sampled_from([b" ", b"\t", b"\r\n", b"a"])), st.integers(1, 4))
def test_a_body_in_pieces_has_the_librarys_canonical_form(letters, size):
    body = b"".join(letters) + b"\r\n"
    pieces = [body[at : at + size] for at in range(0, len(body), size)]
    for kind in (Simple, Relaxed):
        found = b"".join(canonical(pieces, is_relaxed=kind is Relaxed))
        assert found == kind.canonicalize_body(body)
