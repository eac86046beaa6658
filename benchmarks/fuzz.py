"""Coverage-guided fuzzing of the parsers that are our own. Not part of CI.

pip install atheris
python -m benchmarks.fuzz -max_total_time=300 -timeout=1 EMPTY_FOLDER sample_mail [FOLDER...]

Further folders may hold mail, vCards, PDF files, winmail.dat files and signed S/MIME to start from.
"""

import asyncio
import base64
import io
import sys
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["spamfilter"]):
    from spamfilter.engine.examining import MailParser, Purpose
    from spamfilter.engine.senders import patterns, sender_lists
    from spamfilter.errors import InputError, UsageError
    from spamfilter.features import checks
    from spamfilter.listeners import milter, spamd
    from spamfilter.listeners.proxy import data as smtp_data
    from spamfilter.listeners.proxy import session
    from spamfilter.mail import hops, html, pdf, stamp, unpacking, wrappers  # noqa: F401
    from spamfilter.mailboxes import reading
    from spamfilter.store.migrations import identity_1  # noqa: F401
    from spamfilter.verdict import unscored

LOOP = asyncio.new_event_loop()


def mail(data):
    as_html = b"Content-Type: text/html\n\n<style>" + data.replace(b"\n\n", b"</style>", 1)
    fields = (b"From", b"Received", b"Authentication-Results", b"References")
    as_fields = b"".join(b"%s: %s\n" % (name, data.replace(b"\n", b"\n ")) for name in fields)
    for each in MailParser(Purpose.TEACH, True, "secret").examine([data, as_html, as_fields]):
        checks.by_server(each.author.reports, "example.org")
        for fact in (name for name in vars(type(each)) if not name.startswith("_")):
            getattr(each, fact)
    wrappers.attached(data)
    block, rest = stamp.pieces(data, unscored().headers)
    assert data.endswith(rest) and len(block) + len(rest) > len(data)
    list(reading._mbox("", data, io.BytesIO()))


def attached_file(data):
    """The libraries read these in a helper, out of the fuzzer's sight, so start from real ones."""
    if data.startswith((b"%PDF", b"\x78\x9f\x3e\x22", b"\x30\x80", b"\x30\x82")):
        head = b"Content-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n\n"
        MailParser(Purpose.TEACH).examine([head + base64.encodebytes(data)])


def lists_of_senders(data):
    text = data.decode(errors="replace")
    named = [*sender_lists._plain(text.split("\n")[:5], "")]
    with suppress(InputError):
        named += sender_lists._vcards("", text, "")
    for sender, _ in named:
        with suppress(UsageError):
            patterns.pattern_of(sender)


def smtp_text(data):
    session._party("TO:", "TO:" + data[:200].decode(errors="surrogateescape"))
    decoder = smtp_data.Decoder(1 << 20)
    decoder.feed((data + b"\r\n").replace(b"\r\n.", b"\r\n..") + b".\r\n")
    wire = b"".join(smtp_data.encode([decoder.message()[0]]))
    assert wire.count(b"\r") == wire.count(b"\n") == wire.count(b"\r\n")
    assert wire.split(b"\r\n").count(b".") == 1


async def requests(data):
    reader = asyncio.StreamReader()
    reader.feed_data(b"CHECK SPAMC/1.5\r\n" + data)
    reader.feed_eof()
    with suppress(spamd.RequestError):
        await spamd.read_request(reader, 10_000)
    conversation = milter.Conversation()
    for line in data.split(b"\n"):
        with suppress(milter.ProtocolError):
            conversation.receive(line[:1], line[1:])
    conversation.changes(unscored())


def try_input(data):
    mail(data)
    attached_file(data)
    lists_of_senders(data)
    smtp_text(data)
    LOOP.run_until_complete(requests(data))


if __name__ == "__main__":
    atheris.Setup(sys.argv, try_input)
    atheris.Fuzz()
