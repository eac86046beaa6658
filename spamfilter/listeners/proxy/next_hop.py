"""The types that the proxy's sessions share with a next hop: another server, or maildirs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from spamfilter.verdict import Verdict

Pieces = Sequence[bytes | memoryview]
Stamping = Callable[[Verdict], Pieces]  # gives the message with this verdict's stamp


class Reply(NamedTuple):
    code: int
    text: bytes  # lines, with LF between

    @property
    def is_ok(self) -> bool:
        return self.code // 100 == 2

    def wire(self) -> bytes:
        *first, last = self.text.split(b"\n")
        return b"".join(b"%d-%s\r\n" % (self.code, x) for x in first) + b"%d %s" % (self.code, last)


class Party(NamedTuple):
    """The argument of MAIL or RCPT, as the client wrote it."""

    address: str  # without its angle brackets
    parameters: list[str]
