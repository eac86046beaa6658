"""Opaque-signed S/MIME, as openssl writes it, and winmail.dat."""

import base64
import struct
import subprocess
import sys

import compressed_rtf
import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st

from spamfilter.mail import limits
from spamfilter.mail.identity import identity
from spamfilter.mail.message import parse
from tests.mail.test_disguises import PDF, read
from tests.support.mail import SPAM, examined, multipart, page, part
from tests.support.programs import need
from tests.support.running import SPAMFILTER, run
from tests.support.winmail import BODY, CODEPAGE, HTML, RTF, attribute, tnef, winmail

HEAD = b"From: ada@example.org\nSubject: Offer\n"
PITCH = '<p>guaranteed <a href="http://real.example/">here</a><p style="display:none">kernel'
READ = {"guaranteed", "link real.example"}
WORD = (
    rb"{\rtf1\ansi\ansicpg1251{\fonttbl{\f0 Arial;}}guaranteed \'e4\'e0 {\field{\*\fldinst{"
    rb'HYPERLINK "http://real.example/"}}{\fldrslt here}}}'
)


@pytest.fixture
def sign(folder):
    signer = trustme.CA().issue_cert("ada@example.org")
    signer.private_key_and_cert_chain_pem.write_to_path(folder / "signer.pem")
    command = [need("openssl"), "cms", "-sign", "-binary", "-signer", folder / "signer.pem"]
    return lambda entity, *flags: HEAD + subprocess.check_output([*command, *flags], input=entity)


@pytest.mark.parametrize("flags", [[], ["-stream"]], ids=["DER", "BER in pieces"])
@pytest.mark.parametrize("size", [10, limits.BODY_BYTES], ids=["short", "past the limit"])
def test_signed_mail_is_read_as_its_unsigned_twin_is(sign, flags, size):
    entity = multipart(page(PITCH), part(b"A" * size, "image/png"))
    signed, twin = examined(sign(entity, "-nodetach", *flags)), examined(HEAD + entity)
    assert signed.text == twin.text == "guaranteed here"


def test_a_signed_file_and_containers_within_containers_are_read(sign):
    signed_pdf = sign(PDF, "-nodetach").replace(b"smime.p7m", b"invoice.pdf.p7m")
    assert read(signed_pdf) >= READ
    inner = winmail(tnef(files=[("b.dat", tnef(files=[("a.pdf", PDF)]))]))
    assert read(sign(inner, "-nodetach")) >= READ


@pytest.mark.parametrize(
    "data",
    [
        tnef({BODY: "guaranteed да http://real.example/"}),
        tnef(
            more=attribute(1, 0x9007, struct.pack("<II", 1251, 0))
            + attribute(1, 0x800C, "guaranteed да http://real.example/\0".encode("cp1251"))
        ),
        tnef({BODY: "kernel", HTML: f"да {PITCH}".encode("cp1251") + b"\x98", CODEPAGE: 1251}),
        tnef({HTML: f"<meta charset=euc-jp>да {PITCH}".encode("euc_jp"), CODEPAGE: 51932}),
        tnef({BODY: "kernel", RTF: compressed_rtf.compress(WORD)}),
        tnef({RTF: compressed_rtf.compress(WORD, compressed=False)}),
        tnef({BODY: "да"}, [("offer.htm", PITCH.encode())]),
    ],
    ids=["plain", "old plain", "html", "html with a charset", "rtf", "stored rtf", "attachment"],
)
@pytest.mark.parametrize("media_type", ["application/ms-tnef", "application/octet-stream"])
def test_what_outlook_would_show_of_a_winmail_dat_is_read(data, media_type):
    found = read(HEAD + multipart(part(b""), winmail(data, media_type)))
    assert found >= {"да", *READ} and "kernel" not in found


def test_a_body_behind_other_text_is_judged_as_an_attached_file_is():
    inner = winmail(tnef({BODY: "guaranteed"}))
    behind, alone = (examined(multipart(part(x), inner)).tokens for x in (b"Harmless.", b""))
    assert behind.text[behind.attached :] == alone.text[: alone.attached] == "guaranteed"


def test_a_page_that_starts_as_a_container_does_is_still_read():
    attached = winmail(tnef()[:4] + PITCH.encode(), "application/octet-stream; name=a.html")
    assert "guaranteed" in examined(attached).text


def test_a_program_inside_a_winmail_dat_is_evidence():
    assert "file .exe" in read(HEAD + winmail(tnef(files=[("Invoice.EXE", b"MZ")])))


def test_opening_a_container_does_not_move_the_identity(sign):
    for raw in (HEAD + winmail(tnef({BODY: "guaranteed"})), sign(page(PITCH), "-nodetach")):
        mail = examined(raw)
        assert mail.identities == (identity(parse(raw)),) and "guaranteed" in mail.text


def test_a_container_that_would_never_end_is_given_up_and_the_rest_is_read():
    endless = tnef(more=attribute(1, 0x9003, b"\xff" * 4))  # four thousand million properties
    raw = multipart(winmail(tnef({BODY: "first"})), winmail(endless), part(b"last"))
    assert examined(HEAD + raw).text.split() == ["first", "last"]


@settings(max_examples=40)
@given(st.integers(0, 400), st.binary(max_size=6), st.booleans())
def test_a_damaged_container_costs_only_its_own_text(place, noise, is_signed):
    data = tnef({RTF: compressed_rtf.compress(WORD)}, [("a.txt", b"a")])
    data = base64.b64decode("MIAGCSqGSIb3DQEHAqCAMIA=") + data if is_signed else data
    damaged = data[:place] + noise + data[place + len(noise) :]
    assert examined(multipart(part(b"first"), winmail(damaged))).text.startswith("first")


def test_the_libraries_are_imported_only_when_a_container_is_met(empty_store, sign):
    def imports(raw):
        command = (sys.executable, "-X", "importtime", SPAMFILTER)
        return run("check", stdin=raw, command=command).stderr

    assert b"tnefparse" in imports(HEAD + winmail(tnef()))
    for raw in (SPAM, sign(page(PITCH))):  # the second has a detached signature
        assert not [x for x in (b"tnefparse", b"asn1crypto", b"rtf") if x in imports(raw)]
