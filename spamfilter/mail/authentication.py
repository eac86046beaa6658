"""`Authentication-Results` fields (RFC 8601). They are claims, until a server is trusted.

The authres package refuses fields that large providers write, such as those with no server's name.
"""

from typing import NamedTuple

from spamfilter.mail import headers, limits, regexes
from spamfilter.mail.message import Message

_MOST_FIELDS = 10
_RESULT = regexes.lazy(r"\s*([\w-]+)\s*(?:/\s*\d+\s*)?=\s*(\w+)")
_PROPERTY = regexes.lazy(r"(?<![\w.])(\w++\.[\w-]++)\s*=\s*(\S+)")


class MethodResult(NamedTuple):
    method: str
    result: str
    rest: str

    @property
    def properties(self) -> dict[str, str]:
        return dict(_PROPERTY.findall(self.rest))


def results(message: Message) -> list[MethodResult]:
    """From the top field down, in lower case."""
    return [result for _, _, some in fields(message) for result in some]


def fields(message: Message) -> list[tuple[int, str, list[MethodResult]]]:
    """For each, the number of `Received` fields above it, its server, and its results."""
    if b"authentication-results" not in message.first:
        return []
    found: list[tuple[int, str, list[MethodResult]]] = []
    depth = 0
    for name, value in message.fields:
        depth += name == b"received"
        if name == b"authentication-results" and len(found) < _MOST_FIELDS:
            text = value[: limits.FIELD_BYTES // 4].decode("latin-1").lower()
            pieces = headers.without_comments(text).split(";")
            server = "" if "=" in pieces[0] else "".join(pieces[0].split()[:1]).rstrip(".")
            some = filter(None, map(_RESULT.match, pieces[:30]))
            found.append(
                (depth, server, [MethodResult(x[1], x[2], x.string[x.end() :]) for x in some])
            )
    return found
