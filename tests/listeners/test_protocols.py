"""spamd and milter, byte by byte and with bad input. tests/programs has their real clients."""

import asyncio
import struct
import zlib

import pytest

from spamfilter.listeners import milter, spamd
from spamfilter.listeners.milter import packet
from spamfilter.verdict import unscored
from tests.support.mail import SPAM


def fed_every_way(read, data):
    """What `read` makes of `data`, which must be the same whole, by bytes, and with more after."""

    async def feed(pieces):
        reader = asyncio.StreamReader()
        result = asyncio.ensure_future(read(reader))
        for piece in pieces:
            reader.feed_data(piece)
            await asyncio.sleep(0)
        return await result

    ways = ([data], [bytes([byte]) for byte in data], [data + b"trailing"])
    first, *others = [asyncio.run(feed(pieces)) for pieces in ways]
    assert others == [first, first]
    return first


def request(body, more=b""):
    return b"CHECK SPAMC/1.5\r\n%sContent-length: %d\r\n\r\n%s" % (more, len(body), body)


@pytest.mark.parametrize(
    "data", [request(SPAM), request(zlib.compress(SPAM), b"Compress: zlib\r\n")]
)
def test_a_spamd_request_is_read_however_it_comes(data):
    found = fed_every_way(lambda reader: spamd.read_request(reader, 9_999), data)
    assert (found.command, found.message) == ("CHECK", SPAM)


def test_a_milter_packet_is_read_however_it_comes():
    assert fed_every_way(milter.read_packet, packet(b"L", b"To\0 a\0")) == (b"L", b"To\0 a\0")


def test_a_milter_forgets_an_aborted_message_and_answers_neither_abort_nor_macros():
    conversation = milter.Conversation()
    conversation.receive(b"L", b"X-Spam\0Yes\0")
    assert conversation.receive(b"A", b"") == conversation.receive(b"D", b"Mi\0x\0") == b""
    assert conversation.receive(b"L", b"To\0a\0") == packet(b"c")
    assert conversation.text.pieces == [b"To: a\r\n"]
    assert b"X-Old" not in conversation.changes(unscored())


def test_bad_requests_get_the_protocols_error_and_harm_nobody(store, serve):
    daemon = serve("--spamd", "127.0.0.1:0", "--milter", "127.0.0.1:0", "--max-size", 9_999)
    for data, code in [
        (b"GET / HTTP/1.1\r\n\r\n", 76),
        (b"x" * 200_000, 76),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 99, 76),
        (request(b"x" * 10_000), 65),
        (request(b"x", b"Compress: zlib\r\n"), 65),
        (request(zlib.compress(b"x" * 999_999), b"Compress: zlib\r\n"), 65),
        (request(SPAM, b"Set: local\r\n").replace(b"CHECK", b"TELL"), 77),
    ]:
        assert daemon.talk(data, "spamd").startswith(b"SPAMD/1.1 %d " % code)
    for data in (struct.pack(">I", 1 << 31), bytes(4), packet(b"?"), packet(b"O", b"short")):
        assert daemon.talk(data, "milter") == packet(b"t")
    assert b"Spam: True" in daemon.talk(request(SPAM), "spamd")
