"""`Authentication-Results` fields (RFC 8601). They are claims, until the policy trusts a server.

The authres package refuses fields that large providers write, such as those with no server's name.
"""

import re
from typing import NamedTuple

from spamfilter.mail import limits
from spamfilter.mail.message import Message

_MOST_FIELDS = 10
_SPECIAL = re.compile(r'\\.|[()"]', re.S)
_RESULT = re.compile(r"\s*([\w-]+)\s*(?:/\s*\d+\s*)?=\s*(\w+)")
_PROPERTY = re.compile(r"(?<![\w.])(\w++\.[\w-]++)\s*=\s*(\S+)")


class Result(NamedTuple):
    server: str
    method: str
    result: str
    rest: str

    @property
    def properties(self) -> dict[str, str]:
        return dict(_PROPERTY.findall(self.rest))


def results(message: Message) -> list[Result]:
    """From the top field down, in lower case."""
    if b"authentication-results" not in message.first:
        return []
    found = []
    values = [value for name, value in message.fields if name == b"authentication-results"]
    for value in values[:_MOST_FIELDS]:
        pieces = _plain(value[: limits.FIELD_BYTES // 4].decode("latin-1").lower()).split(";")
        server = "" if "=" in pieces[0] else "".join(pieces[0].split()[:1]).rstrip(".")
        for result in filter(None, map(_RESULT.match, pieces[:30])):
            found.append(Result(server, result[1], result[2], result.string[result.end() :]))
    return found


def _plain(value: str) -> str:
    """Without comments, which nest, and with quoted strings made harmless (RFC 5322 3.2)."""
    kept, depth, is_quoted, start = [], 0, False, 0
    for special in _SPECIAL.finditer(value):
        if not depth:
            text = value[start : special.start()]
            kept.append(re.sub(r"[\s;=]", "_", text) if is_quoted else text)
        start = special.end()
        if special[0] == '"' and not depth:
            is_quoted = not is_quoted
        elif not is_quoted and special[0] in "()":
            depth = max(depth + (1 if special[0] == "(" else -1), 0)
            kept.append(" ")
    return "".join(kept) + ("" if depth or is_quoted else value[start:])
