"""Programs in attachments, and the text of Office files and attached messages."""

import base64
import io
import os
import zipfile

import pytest

from spamfilter import Filter
from spamfilter.mail import limits
from tests.support.mail import HAM, examined, letter, multipart, note, part, sent_by
from tests.support.running import run

WORD = (
    '<w:document xmlns:w="w"><w:p><w:t>guaran</w:t><w:t>teed</w:t></w:p><w:p><w:t>loan</w:t></w:p>'
)
LINKS = '<Relationships><Relationship Target="https://a.example/" TargetMode="External"/>'


def zipped(files):
    with io.BytesIO() as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return file.getvalue()


def bringing(name, content=b"MZ", kind="application/octet-stream", sender="ada@example.org"):
    file = part(base64.encodebytes(content), f'{kind}; name="{name}"', "base64")
    return f"From: {sender}\nSubject: Orchard\n".encode() + multipart(part(b"See this."), file)


@pytest.mark.parametrize(
    "raw",
    [
        bringing("invoice.pdf.exe"),
        bringing("Invoice.EXE. ", kind="application/pdf"),
        bringing("=?utf-8?q?invoice=E2=80=AEfdp.scr?="),
        bringing("invoice.js", b"run()", "text/plain"),
        bringing("invoice.com"),
        bringing("a.zip", zipped({"scan/invoice.vbs": "", "read.txt": ""})),
        bringing("a.zip", zipped({"invoice.pdf.js": "", "a.json": ""}), "image/png"),
        bringing("a.zip", zipped({"b.zip": zipped({"invoice.lnk": ""})})),
        bringing("a.zip", zipped({"invoice.exe": os.urandom(limits.BODY_BYTES)})),
        bringing("a.eml", bringing("invoice.exe")),
        bringing("a.zip", zipped({"invoice.exe": "", "content.xml": "<"})[:-30]),
        multipart(
            *(
                bringing("a.zip", zipped({x: ""})).replace(b"=b\n", b"=c\n").replace(b"--b", b"--c")
                for x in [*"abcde", "a.exe"]
            )
        ),
    ],
    ids=range(12),
)
def test_a_strangers_program_is_spam(empty_store, raw):
    with Filter() as spamfilter:
        found = spamfilter.classify(raw)
    assert (found.verdict, found.reason) == ("spam", "attachment")


@pytest.mark.parametrize(
    "raw",
    [
        *(bringing(name, b"x = 1") for name in ("a.c", "a.py", "a.sh", "fix.patch", "example.com")),
        bringing("exe"),
        bringing("a.zip", zipped({"index.html": "", "lib/export.pdf.js": ""})),
        bringing("a.zip", zipped({"a/index.js": "", "a/build.bat": "", "a/package.json": ""})),
        bringing("a.zip", b"PK\3\4 and no more"),
    ],
    ids=range(9),
)
def test_sources_and_patches_are_not_programs(raw):
    assert examined(raw).program == ""


def test_a_trusted_sender_may_send_a_program_and_a_forger_of_them_may_not(store, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_TRUSTED_AUTHSERV", "mx.example.net")
    with Filter() as spamfilter:

        def is_refused(name, check=None):
            raw = sent_by(f"{name}@example.com", bringing("tool.exe"), check)
            return spamfilter.classify(raw).reason == "attachment"

        spamfilter.allow("ada@example.com")
        spamfilter.learn(sent_by("bob@example.com", HAM), "ham")
        (store.parent / "sent.eml").write_bytes(letter("eve@example.com"))
        run("train", "--sent", store.parent / "sent.eml")
        assert [*map(is_refused, ("ada", "bob", "eve", "kim"))] == [False, False, False, True]
        assert all(is_refused(name, "fail") for name in ("ada", "bob", "eve"))
        spamfilter.learn(sent_by("bob@example.com"), "spam")
        assert is_refused("bob")


@pytest.mark.parametrize(
    "files",
    [
        {"word/document.xml": WORD, "word/_rels/document.xml.rels": LINKS},
        {"ppt/slides/slide1.xml": WORD, "ppt/slides/_rels/slide1.xml.rels": LINKS},
        {
            "xl/sharedStrings.xml": "<sst><si><t>guaranteed</t></si><si><t>loan https://a.example/</t>"
        },
        {"content.xml": '<t:p xmlns:t="t">guaranteed<t:s/><t:a t:href="https://a.example/">loan'},
    ],
    ids=["Word", "PowerPoint", "Excel", "OpenDocument"],
)
def test_the_text_and_links_of_a_document_are_read(files):
    text = examined(bringing("notice.bin", zipped(files))).text
    assert text.split() == ["See", "this.", "guaranteed", "loan", "https://a.example/"]


def test_a_document_can_neither_read_a_file_nor_grow_without_end(tmp_path):
    (secret := tmp_path / "secret").write_text("quince")
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    doctype = f'<!DOCTYPE p [<!ENTITY file SYSTEM "{secret}"><!ENTITY e0 "a">{entities}]>'
    for xml in (f"{doctype}<p>&file;&e9;</p>", "<p>" + "<p>loan</p>" * 3_000_000):
        text = examined(bringing("a.odt", zipped({"content.xml": xml}))).text
        assert text.startswith("See this.") and "quince" not in text and len(text) < 50_000


def test_a_message_that_is_attached_as_a_file_is_read_as_one():
    inner = note("A guaranteed loan", "Money")
    as_message = multipart(part(b"See this."), part(inner, "message/rfc822"))
    assert examined(bringing("a.eml", inner)).text == examined(as_message).text
