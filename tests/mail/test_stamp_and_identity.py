import codecs
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.mail.identity import identity, why_not_mail
from spamfilter.mail.message import parse
from spamfilter.mail.stamp import signature, stamp
from spamfilter.verdict import unscored
from tests.support.mail import SAMPLES, SECRET, crlf, examined, note

FIELDS = unscored().headers
ENVELOPE = b"From ada@example.org Mon Mar  2 08:00:00 2026\n"
STUB = """Having a size of 2.2MiB, this message is over the MaxSize limit.
Flag it and sync again (Sync mode Upgrade) to fetch its real contents."""
BOOKKEEPING = """This text is part of the internal format of your mail folder, and is not
a real message.  It is created automatically by the mail system software."""
HOP = b"Received: from later.example ([192.0.2.9]) by mx.example.net; 2 Mar 2026 09:00 +0000\n"
JOURNEYS = {
    "CRLF": crlf,
    "CR": lambda raw: raw.replace(b"\n", b"\r"),
    "BOM": lambda raw: codecs.BOM_UTF8 + raw,
    "mbox": lambda raw: ENVELOPE + raw.replace(b"\nFrom ", b"\n>From ") + b"\n",
    "delivered": lambda raw: b"Return-Path: <a@example.org>\nDelivered-To: b@example.net\n" + raw,
    "read": lambda raw: raw.replace(b"\n\n", b"\nStatus: RO\nX-TUID: a\nContent-Length: 9\n\n", 1),
    "filtered": lambda raw: b"X-Spam-Flag: YES\nX-Bogosity: Spam\nX-Rspamd-Score: 9\n" + raw,
    "tagged": lambda raw: raw.replace(b"Subject: ", b"Subject: ***SPAM*** ", 1),
    "refolded": lambda raw: re.sub(rb"(?m)^(Message-ID|To): ", rb"\1:\n\t", raw, count=2),
    "relayed": lambda raw: relayed(raw),
    "relayed twice": lambda raw: relayed(relayed(raw)),
}


def relayed(raw, secret=SECRET):
    signed = signature(secret, identity(parse(raw)), "unsure")
    return HOP + stamp(raw, [*FIELDS, ("X-Spam-Signature", signed)])


def essence(raw):
    mail = examined(raw)
    return mail.identities, mail.features.pack()


@pytest.mark.parametrize("journey", JOURNEYS)
def test_identity_and_features_survive(journey):
    samples = [path.read_bytes() for path in SAMPLES.rglob("*.eml")]
    for raw in [*samples, note("Hello.\nFrom nine we are open.")]:
        assert essence(JOURNEYS[journey](raw)) == essence(raw)


def test_only_our_signature_on_this_very_message_hides_the_hops_above_it():
    raw, other = note(), note("Plums.")
    moved = relayed(other).removesuffix(other) + raw
    for imitated in (HOP + stamp(raw, FIELDS), relayed(raw, "another store's"), moved):
        assert essence(imitated) == essence(HOP + raw) != essence(raw)
        assert examined(imitated).signed is None
    assert examined(relayed(raw)).signed == "unsure"


@given(st.lists(st.text("abc é", min_size=1, max_size=30), max_size=8))
def test_identity_survives_rewrapping(lines):
    assert identity(parse(note("\n ".join(lines)))) == identity(parse(note("".join(lines))))


def test_a_reused_message_id_is_not_an_identity():
    one, two = (note(text, headers="Message-ID: <[1]@[x]>\n") for text in ("one", "two"))
    assert identity(parse(one)) != identity(parse(two))


LINES = st.sampled_from(
    [b"X-Spam: Yes", b"x-spam-flag : yes", b" fold", b"A: b", b"", b"\r", b"\0"]
)


@given(st.lists(LINES | st.binary(max_size=8), max_size=10), st.sampled_from([b"\n", b"\r\n"]))
def test_stamping_only_inserts_and_leaves_no_forged_verdict(lines, newline):
    raw = newline.join([b"Subject: s", *lines])
    stamped = stamp(raw, FIELDS)
    ours, theirs = stamped.split(b"Subject: s", 1)
    assert ours.count(newline if lines else b"\n") == len(FIELDS)
    assert b"Subject: s" + theirs.replace(b"-Old-", b"-") == raw
    block = re.split(rb"\n\r?\n", theirs)[0]
    assert not re.search(rb"(?i)[\r\n]x-spam[!-9;-~]* *:", block)


def test_the_stamp_goes_below_a_from_line_and_leaves_the_body_alone():
    stamped = stamp(ENVELOPE + note("X-Spam: Yes"), FIELDS)
    assert stamped.startswith(ENVELOPE + b"X-Spam: Unsure\n")
    assert stamped.endswith(note("X-Spam: Yes"))


def test_arrival_is_the_top_received_and_never_the_date():
    date = "Date: 1 Jan 2001 00:00 +0000\n"
    assert examined(HOP + note(headers=date)).arrival == 1772442000
    assert examined(note(headers=date)).arrival is None


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\nSubject: a\n", "Outlook"),
        (b"CRYPTED\x03\x07", "encrypted"),
        (b"\x01\x08\x00\x00\nFrom: cached@example.org\n", "binary"),
        (b"3 V17 N4\n1 :a\n", "no mail headers"),
        (b"2 M1e C65f0a1b2\n\x01\x02N 00\nSubject: a\n", "doveadm backup"),
        (b"uid: 1\ntext:\nSubject: a\n\nb\n\x0c\n", "doveadm backup"),
        (b"", "empty"),
        (note(STUB, "[placeholder] Photos"), "stub"),
        (note(BOOKKEEPING, "DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA"), "bookkeeping"),
        (b"a".ljust(257, b"\0") + b"ustar", "tar"),
    ],
)
def test_what_is_not_mail_is_named(raw, reason):
    assert reason in why_not_mail(raw, parse(raw))


@pytest.mark.parametrize(
    "raw",
    [
        note("Buy now.", "[placeholder] Loans"),
        note(f"{STUB} Buy now.", "[placeholder] Loans"),
        note("Buy now.", "Loans FOLDER INTERNAL DATA"),
        HOP + note(f"{BOOKKEEPING} Buy now.", "FOLDER INTERNAL DATA"),
        b"Received: from ".ljust(257, b"a") + b"ustar\n" + note(),
    ],
)
def test_a_sender_cannot_make_mail_pass_for_something_else(raw):
    assert why_not_mail(raw, parse(raw)) is None
