"""Other programs' lists of senders, as rules."""

import re
from collections.abc import Iterator
from email.utils import getaddresses

from spamfilter.engine import patterns
from spamfilter.errors import InputError, UsageError
from spamfilter.mail import decoding
from spamfilter.mailboxes import reading

Named = Iterator[tuple[str, str | None]]  # a sender as it was written, and the action
_DIRECTIVE = re.compile(r"\s*(un)?(white|welcome|black|block)list[_-](\w+)\s+(.*)", re.I)
_PROPERTY = re.compile(  # of a vCard (RFC 6350 3.3): a group, the name, parameters, and the value
    r'(?:[\w-]++\.)?([\w-]++)((?:;(?:"[^"]*+"|[^":])*+)?):(.*)'
)
_UNSUPPORTED = "unsupported"


def read(path: str, action: str) -> tuple[list[tuple[str, str | None]], list[str]]:
    """The rules, and what could not become one. `action` is for a file that does not say."""
    text = "\n".join(decoding.text(reading.whole(path)).splitlines())
    lines = [re.split(r"(?:^|\s)#", line)[0].strip() for line in text.splitlines()]
    if text.lstrip().upper().startswith("BEGIN:VCARD"):
        named = _vcards(path, text, action)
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


def _vcards(path: str, text: str, action: str) -> Named:
    """Only their addresses are read. A card inside another is an assistant's, and is left out."""
    depth = 0
    for name, value in _properties(text):
        depth += (name == "BEGIN") - (name == "END")
        if name == "EMAIL" and depth == 1:
            yield re.sub(r"\\(.)", lambda x: " " if x[1] in "nN" else x[1], value), action
    if depth:
        raise InputError(f"cannot read the vCards in {path}: one is cut short; export them again")


def _properties(text: str) -> Iterator[tuple[str, str]]:
    """Long lines are folded (RFC 6350 3.2), or in vCard 2.1 wrapped as quoted-printable."""
    lines = iter(re.sub(r"\n[ \t]", "", text).split("\n"))
    for found in filter(None, (_PROPERTY.match(line.lstrip("\ufeff")) for line in lines)):
        name, parameters, value = found.groups()
        if "QUOTED-PRINTABLE" in parameters.upper():
            pieces = [value]
            while pieces[-1].endswith("="):
                pieces.append(next(lines, ""))
            value = decoding.text(decoding.content("\n".join(pieces).encode(), b"quoted-printable"))
        yield name.upper(), value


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
