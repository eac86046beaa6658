"""Other programs' lists of senders, as rules."""

import re
from collections.abc import Iterator
from email.utils import getaddresses

from spamfilter.engine import patterns
from spamfilter.errors import UsageError
from spamfilter.mail import decoding
from spamfilter.mailboxes import reading

Named = Iterator[tuple[str, str | None]]  # a sender as it was written, and the action
_DIRECTIVE = re.compile(r"\s*(un)?(white|welcome|black|block)list[_-](\w+)\s+(.*)", re.I)
_EMAIL = re.compile(  # RFC 6350 3.3: a group, the name, parameters, and the value
    r'^(?:[\w-]++\.)?EMAIL((?:;(?:"[^"\n]*+"|[^":\n])*+)?):((?:=\n|.)*+)', re.I | re.M
)
_UNSUPPORTED = "unsupported"


def read(path: str, action: str) -> tuple[list[tuple[str, str | None]], list[str]]:
    """The rules, and what could not become one. `action` is for a file that does not say."""
    text = "\n".join(decoding.text(reading.whole(path)).splitlines())
    lines = [re.split(r"(?:^|\s)#", line)[0].strip() for line in text.splitlines()]
    if text.lstrip().upper().startswith("BEGIN:VCARD"):
        named = _vcards(text, action)
    elif any(map(_DIRECTIVE.match, lines)):
        named = _spamassassin(lines)
    else:
        named = _plain(lines, action)
    rules, problems = [], []
    for sender, named_action in named:
        try:
            if named_action == _UNSUPPORTED:
                raise UsageError(f"{sender[:80]!r} has a condition that a rule cannot hold")
            rules.append((patterns.pattern_of(sender), named_action))
        except UsageError as error:
            problems.append(str(error))
    return rules, problems or ["it names no sender"] * (not rules)


def _vcards(text: str, action: str) -> Named:
    """Only their addresses are read. Long lines are folded (RFC 6350 3.2)."""
    for parameters, value in _EMAIL.findall(re.sub(r"\n[ \t]", "", text)):
        if "QUOTED-PRINTABLE" in parameters.upper():  # vCard 2.1
            value = decoding.text(decoding.content(value.encode(), b"quoted-printable"))
        yield value, action


def _spamassassin(lines: list[str]) -> Named:
    for found in filter(None, map(_DIRECTIVE.match, lines)):
        action = "allow" if found[2].lower() in ("white", "welcome") else "block"
        if found[3].lower() != "from":
            yield found[0], _UNSUPPORTED
        else:
            yield from (
                (x, None if found[1] else action) for x in found[4].replace(",", " ").split()
            )


def _plain(lines: list[str], action: str) -> Named:
    for line in lines:
        if line.lower().startswith(("list:", "list-id:")):
            yield line, action
        elif "<" in line:
            yield from ((x or line, action) for _, x in getaddresses([line.replace(";", ",")]))
        else:  # in a table of names and addresses, the addresses
            words = [word.strip("\"'") for word in re.split(r"[\s,;]+", line) if word]
            yield from ((x, action) for x in [word for word in words if "@" in word] or words)
