"""What a sender does to have the filter read something other than a person does."""

import base64
import codecs

import pytest

from spamfilter import Filter
from spamfilter.features import letters
from spamfilter.mail.stamp import stamp
from spamfilter.verdict import unscored
from tests.support.mail import HAM, SAMPLES, SPAM, evidence, examined, multipart, note, page, part

HEAD, _, PITCH = SPAM.partition(b"\n\n")
HEAD = b"".join(x for x in (HEAD + b"\n").splitlines(True) if not x.startswith(b"Content-"))
DECOY = b"".join(x.read_bytes().partition(b"\n\n")[2] for x in sorted(SAMPLES.glob("Ham/cur/*")))
PDF = b"""%PDF-1.4
1 0 obj<</Pages 2 0 R>>endobj 2 0 obj<</Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier
>>>>>>/Annots[<</Subtype/Link/Rect[0 0 9 9]/A<</S/URI/URI(http://real.example/)>>>>]>>endobj
4 0 obj<</Length 38>>stream
BT /F 9 Tf 9 9 Td (guaranteed) Tj ET
endstream endobj trailer<</Root 1 0 R>>"""


def read(raw):
    """What is evidence, by name."""
    return {token.decode(errors="replace") for _, token in evidence(raw).values()}


def attachment(data, name, claimed="application/octet-stream"):
    return part(base64.encodebytes(data), f'{claimed}; name="{name}"', "base64")


@pytest.mark.parametrize(
    "body",
    [
        multipart(part(DECOY), page(PITCH.decode()), kind=b"alternative"),
        page(f'<p style="color:#eee;background:#eee">{DECOY.decode()}</p>{PITCH.decode()}'),
        part(DECOY + PITCH),
        part(PITCH + DECOY),
        part(DECOY + PITCH + DECOY),
        part(("\u200c " * 5_000).encode() + PITCH),
        part(PITCH.decode().translate(str.maketrans("aeopc", "аеорс")).encode()),
        multipart(
            part(b"Hi Sam, the notes are attached."), attachment(b"<html>" + PITCH, "scan.dat")
        ),
    ],
    ids=["alternative", "grey", "before", "after", "around", "filler", "letters", "attached"],
)
def test_spam_in_disguise_is_still_caught(store, body):
    with Filter() as spamfilter:
        verdict = spamfilter.classify(HEAD + body)
        assert verdict.verdict == "spam"
        assert sum(x for _, x in spamfilter.explain(HEAD + body)) == pytest.approx(verdict.score)


@pytest.mark.parametrize(
    "added", [b"> " + PITCH.replace(b"\n", b"\n> "), b"----- Forwarded message -----\n" + SPAM]
)
def test_good_mail_that_quotes_or_forwards_spam_is_not_spam(store, added):
    with Filter() as spamfilter:
        assert spamfilter.classify(HAM + b"\nIs this real?\n\n" + added).verdict != "spam"


def test_alternatives_that_differ_are_evidence_and_those_that_agree_are_not():
    sign = "its plain text says something else than its HTML"
    for plain, is_sign in ((DECOY, True), (PITCH, False), (b"View this as HTML.", False)):
        found = read(multipart(part(plain), page(PITCH.decode()), kind=b"alternative"))
        assert (sign in found) == is_sign


@pytest.mark.parametrize(
    "word",
    [
        "guаrаntееd",
        "guarαnteed",
        "ɢᴜᴀʀᴀɴᴛᴇᴇᴅ",
        "g̶u̶a̶r̶a̶n̶t̶e̶e̶d̶",
        "gua\ufe0fran\U000e0101teed",
        "𝗀𝗎𝖺𝗋𝖺𝗇𝗍𝖾𝖾𝖽",
    ],
)
def test_disguised_letters_are_folded(word):
    assert "guaranteed" in read(note(f"It is {word} now"))


def test_a_disguise_is_evidence_and_real_words_stay_as_they_are():
    sign = "letters that only look right"
    assert sign in read(note("frее mоnеy nоw"))
    real = "сор, рока και όχι, Tiếng Việt, नमस्ते, Yorùbá ọ̀rọ̀, naïve, Windows-версия"
    assert letters.normalise(real) == real and sign not in read(note(real))


@pytest.mark.parametrize(
    "attached",
    [
        attachment(b"<!DOCTYPE html><p>guaranteed <a href=http://real.example/>a</a>", "a.bin"),
        attachment(
            b"<svg><a href='http://real.example/'><text>guaranteed</text></a>", "a", "image/png"
        ),
        attachment(
            b"BEGIN:VCALENDAR\r\nDESCRIPTION:guar\r\n anteed\\nhttp://real.\r\n example/\r\n",
            "a.ics",
        ),
        attachment(PDF, "a.jpg", "image/jpeg"),
    ],
    ids=["html", "svg", "calendar", "pdf"],
)
def test_attachments_are_read_whatever_they_claim_to_be(attached):
    assert {"guaranteed", "link real.example"} <= read(multipart(part(b"See attached."), attached))


@pytest.mark.parametrize(
    "html",
    [
        "Go to http://real.example/x",
        '<a href="https://eu.safelinks.example/?url=http%3A%2F%2Freal.example%2Fx&data=1">a</a>',
        '<a href="https://a.example/r?u=https://b.example/go/http://real.example/">a</a>',
    ],
)
def test_a_links_real_host_is_evidence(html):
    assert "link real.example" in read(page(html))


def test_links_are_held_against_their_text_and_their_sender():
    def facts(host, text):
        return read(b"From: a@mail.shop.co.uk\n" + page(f'<a href="https://{host}/">{text}</a>'))

    misleading = "one names a host and leads to another"
    assert {misleading, "none lead to the sender's domain"} <= facts("other.co.uk", "shop.co.uk")
    honest = facts("www.shop.co.uk", "shop.co.uk")
    assert "all lead to the sender's domain" in honest and misleading not in honest


def test_damaged_mime_is_read_as_mail_readers_show_it():
    assert {"one", "plum"} <= read(part(b"b25lIA==\ncGx1bQ==\n", encoding="base64"))
    assert "plum" in read(b"Content-Type: multipart/mixed; boundary=b\n--b\n\nplum\n--b--\n")


@pytest.mark.parametrize(
    ("hop", "is_read"),
    [
        ("from [127.0.0.1] (far.example [192.0.2.7])", True),
        ("from a (far.example [IPv6:2001:db8::1])", True),
        ("from far.example (localhost [127.0.0.1])", False),
        ("from far.example (localhost [IPv6:::1])", False),
    ],
)
def test_only_hops_within_one_machine_are_dropped(hop, is_read):
    assert ("far.example" in read(note(headers=f"Received: {hop} by mx; 1 Jan 2026\n"))) == is_read


def test_every_authentication_result_is_read_and_no_comment():
    fields = [
        "mx; spf=fail (dkim=pass (nested; dmarc=pass))",
        "mx 1; dkim = fail",
        "mx;\n dmarc=fail",
    ]
    found = read(note(headers="".join(f"Authentication-Results: {x}\n" for x in fields)))
    assert {x for x in found if "=" in x} == {"spf=fail", "dkim=fail", "dmarc=fail"}


def test_a_utf16_file_is_stamped_in_its_own_encoding():
    stamped = stamp(codecs.BOM_UTF16_LE + SPAM.decode().encode("utf-16-le"), unscored().headers)
    assert stamped.decode("utf-16").startswith("X-Spam: Unsure")
    assert examined(stamped).identities == examined(SPAM).identities
