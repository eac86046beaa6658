"""`Authentication-Results` fields (RFC 8601). They are claims, until a server is trusted.

The authres package refuses fields that large providers write, such as those with no server's name.
"""

from typing import NamedTuple

from spamfilter.mail import headers, limits, people, regexes
from spamfilter.mail.message import Message

NAME, _RENAMED = b"authentication-results", b"x-old-authentication-results"
_MOST_FIELDS = 10
_RESULT = regexes.lazy(r"\s*+([\w-]++)\s*+(?:/\s*+\d++\s*+)?=\s*+(\w+)")
_PROPERTY = regexes.lazy(r"(?<![\w.])(\w++)\s*+\.\s*+([\w-]++)\s*+=\s*+(\S+)")
_FAILURE = regexes.lazy(r"\bdmarc=fail\b([^;]{0,300})")
# Each server has its own way to say what the domain asks for, and most do it in a comment.
_POLICY = regexes.lazy(r"\b(s?p|policy|policy\.dmarc|action)=o?(none|quarantine|reject)\b")


class MethodResult(NamedTuple):
    method: str
    result: str
    rest: str
    policies: tuple[tuple[str, str], ...] = ()  # for a DMARC failure: each tag, and what it asks

    @property
    def properties(self) -> dict[str, str]:
        return {f"{kind}.{name}": value for kind, name, value in _PROPERTY.findall(self.rest)}


def results(message: Message) -> list[MethodResult]:
    """From the top field down, in lower case. A field that we have renamed still counts here."""
    return [result for _, _, some in fields(message, (NAME, _RENAMED)) for result in some]


def fields(
    message: Message, names: tuple[bytes, ...] = (NAME,)
) -> list[tuple[int, str, list[MethodResult]]]:
    """For each, the number of `Received` fields above it, its server, and its results."""
    if message.first.keys().isdisjoint(names):
        return []
    found: list[tuple[int, str, list[MethodResult]]] = []
    depth = 0
    for name, value in message.fields:
        depth += name == b"received"
        if name in names and len(found) < _MOST_FIELDS:
            text = value[: limits.FIELD_BYTES // 2].decode(errors="replace").lower()
            pieces = headers.without_comments(text).split(";")
            some = [
                MethodResult(x[1], x[2], x.string[x.end() :], _policies(x[1], text))
                for x in filter(None, map(_RESULT.match, pieces[:30]))
            ]
            found.append((depth, _server(pieces[0]), some))
    return found


def server_in(value: bytes) -> str:
    text = value[: limits.FIELD_BYTES].decode(errors="replace").lower()
    return _server(headers.without_comments(text).partition(";")[0])


def _server(piece: str) -> str:
    """A version may follow the name, and OpenDKIM may add a slash and the job's ID."""
    name = "" if "=" in piece else "".join(piece.split()[:1]).partition("/")[0]
    return people.ascii_domain(name)


def _policies(method: str, text: str) -> tuple[tuple[str, str], ...]:
    failure = _FAILURE.search(text) if method == "dmarc" else None
    if not failure or "dis=none arc=pass" in failure[1]:  # Gmail has waived it, for a forwarder
        return ()
    return tuple(_POLICY.findall(failure[1]))
