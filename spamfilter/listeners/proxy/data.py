"""The text of DATA, coming in and going out (RFC 5321 4.5.2). No I/O.

Only CRLF "." CRLF ends a message. What comes out has CRLF line ends alone, so the next hop cannot
read it differently, whatever it makes of a bare CR or LF. A message stays in pieces throughout: one
copy of a large one would hold up every other connection.
"""

import re
from collections.abc import Iterable, Iterator

from spamfilter.mail import limits

PIECE = 1 << 18
_BLANK_LINE = re.compile(rb"\n\r?\n")
_LEADING_DOT = re.compile(rb"\n\.")
_STRAY = re.compile(rb"\r(?!\n)|(?<!\r)\n")
_STRAY_CR = re.compile(rb"\r(?!\n)")


class Decoder:
    """Feed it what the client sends, in pieces that end at the final dot or before it."""

    def __init__(self, max_size: int) -> None:
        self.is_complete = False
        self.size = 0
        self.has_too_many_headers = False
        self._max_size = max_size
        self._pending = bytearray(b"\r\n")  # so that the first line also follows a line end
        self._searched = 0
        self._pieces: list[bytes] = []

    @property
    def is_too_big(self) -> bool:
        return self.size > self._max_size

    @property
    def held(self) -> int:
        return len(self._pending) + (self.size if self._pieces else 0)

    def discard(self) -> None:
        """Keep nothing more, but still find the end."""
        self._max_size = -1
        self._pieces.clear()

    def feed(self, data: bytes) -> None:
        self._pending += data
        if self._pending.endswith(b"\r\n.\r\n"):
            self.is_complete = True
            self._take(len(self._pending) - 3)
        elif len(self._pending) - self._searched >= PIECE:
            # Never cut inside a line end, or between it and the dots after it.
            cut = self._pending.rfind(b"\n", -3)
            cut = len(self._pending) if cut < 0 else cut
            self._take(cut - (self._pending[cut - 1] == ord("\r")))

    def message(self) -> tuple[bytes, list[bytes]]:
        """The start, which holds every header and all that is scored, and the rest in pieces."""
        count = size = 0
        while count < len(self._pieces) and size < limits.MESSAGE_BYTES:
            size += len(self._pieces[count])
            count += 1
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces[:count]), pieces[count:]

    def _take(self, length: int) -> None:
        is_first = not self.size
        blank = _BLANK_LINE.search(self._pending, max(self._searched - 2, 0)) if is_first else None
        if is_first and (blank.start() if blank else length) > limits.HEADER_BYTES:
            self.has_too_many_headers = True
            self.discard()
        if is_first and not blank and not self.is_complete and not self.is_too_big:
            self._searched = len(self._pending)  # the headers are repaired in one piece
            return
        data = bytes(self._pending[:length])
        del self._pending[:length]
        self._searched = 0
        if self.is_too_big:
            self.size += len(data)
            return
        if is_first:
            end = min(blank.end(), length) if blank else length
            data = _mend_headers(data[:end]) + data[end:]
        data = _unstuffed(data)
        data = data[2:] if is_first else data
        self.size += len(data)
        if self.is_too_big:
            self._pieces.clear()
        else:
            self._pieces.append(data)


def _mend_headers(block: bytes) -> bytes:
    """A bare CR or LF among CRLF lines becomes a space, as it must not start a header.

    If most lines end in a bare LF and there is no stray CR, LF is kept as the sender's line end.
    """
    if _has_only_crlf(block):
        return block
    inner = block[2:].rstrip(b"\r\n")
    has_crlf_end = block.endswith(b"\r\n\r\n") or (
        block.endswith(b"\r\n") and b"\n\r\n" not in block
    )
    is_mostly_lf = inner.count(b"\r\n") < (inner.count(b"\n") + 1) // 2
    uses_crlf = has_crlf_end and (not is_mostly_lf or _STRAY_CR.search(inner))
    return (_STRAY if uses_crlf else _STRAY_CR).sub(b" ", block)


def _has_only_crlf(data: bytes) -> bool:
    """Whether all line ends are CRLF. Replacing bytes is quicker than counting or a regex."""
    return data.replace(b"\r", b"").replace(b"\n", b"\r\n") == data


def _unstuffed(data: bytes) -> bytes:
    if _has_only_crlf(data):
        return _LEADING_DOT.sub(b"\n", data)
    # Clients that send bare LF double a dot after it too, but a lone dot there is text.
    data = re.sub(rb"(?:(?<=\r\n)|(?<=\n)(?=\.\.))\.", b"", data)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")


def encode(pieces: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """Dot-stuff a decoded message, and end it."""
    is_line_start = True
    for piece in _slices(pieces):
        dot = b"." if is_line_start and piece.startswith(b".") else b""
        yield dot + _LEADING_DOT.sub(b"\n..", piece)
        is_line_start = piece.endswith(b"\n")
    yield b".\r\n" if is_line_start else b"\r\n.\r\n"


def with_lf(pieces: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """A decoded message with the line ends of a maildir."""
    return (piece.replace(b"\r", b"") for piece in _slices(pieces))


def _slices(pieces: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    for piece in pieces:
        for start in range(0, len(piece), PIECE):
            yield bytes(piece[start : start + PIECE])
