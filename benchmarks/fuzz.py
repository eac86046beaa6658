"""Coverage-guided fuzzing of the parsers that are our own. Not part of CI.

pip install atheris
python -m benchmarks.fuzz -max_total_time=300 -timeout=1 EMPTY_FOLDER sample_mail
"""

import asyncio
import io
import sys
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["spamfilter"]):
    from spamfilter.engine.examining import MailParser, Purpose
    from spamfilter.features import answers, checks, senders
    from spamfilter.listeners import milter, spamd
    from spamfilter.mail import html, stamp, wrappers  # noqa: F401
    from spamfilter.mailboxes import reading
    from spamfilter.smtp import data as smtp_data
    from spamfilter.smtp import session
    from spamfilter.verdict import unscored

LOOP = asyncio.new_event_loop()


def mail(data):
    as_html = b"Content-Type: text/html\n\n<style>" + data.replace(b"\n\n", b"</style>", 1)
    fields = (b"From", b"Received", b"Authentication-Results", b"References")
    as_fields = b"".join(b"%s: %s\n" % (name, data.replace(b"\n", b"\n ")) for name in fields)
    for each in MailParser(Purpose.TEACH, False, True, "secret").examine(
        [data, as_html, as_fields]
    ):
        checks.by_server(senders.sender_of(each.message).reports, "example.org")
        senders.written_to(each.message), each.peers
        answers.quoted(each.message, each.content.text), answers.posting_addresses(each.message)
    wrappers.attached(data)
    block, rest = stamp.pieces(data, unscored().headers)
    assert data.endswith(rest) and len(block) + len(rest) > len(data)
    list(reading._mbox("", data, io.BytesIO()))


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
    smtp_text(data)
    LOOP.run_until_complete(requests(data))


if __name__ == "__main__":
    atheris.Setup(sys.argv, try_input)
    atheris.Fuzz()
