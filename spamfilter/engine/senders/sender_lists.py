"""Other programs' lists of senders, as rules. What is not plainly a rule is named, and left out."""

import re
from collections.abc import Iterator
from email.utils import getaddresses

from spamfilter.engine.senders import patterns
from spamfilter.errors import InputError, UsageError
from spamfilter.mail import decoding

Named = Iterator[tuple[str, str | None]]  # a sender as it was written, and the action
_DIRECTIVE = re.compile(r"\s*(un)?(white|welcome|black|block)list[_-](\w+)\s+(.*)", re.I)
_PROPERTY = re.compile(  # of a vCard (RFC 6350 3.3): a group, the name, parameters, and the value
    r'(?:[\w-]++\.)?([\w-]++)((?:;(?:"[^"]*+"|[^":])*+)?):(.*)'
)
_SETTING = re.compile(r"(?:[a-z][a-z\d]*_\w+|score|header|body|describe)\s")  # of SpamAssassin
_NAME = r"(?!OK\b)[A-Z\x80-\U0010ffff][^@\s]*"
_CELL = re.compile(rf"(?:{_NAME}\s+)*([^\s@]+@\S+)(?:\s+{_NAME})*")  # an address beside a name
_DOMAIN = re.compile(r"\S*\.(?![A-Z][a-z])[^.\s]+\.?")  # and not a name such as Dr.No
_ACTION = re.compile(r"\s(?:REJECT|DISCARD|DEFER|HOLD|DUNNO|[45]\d\d \S)")  # as in access(5)
_FAULTS = {
    "conditional": "has a condition that a rule cannot hold",
    "unclear": "is not plainly a sender",
    "partial": "is no whole address",
}


def read(path: str, data: bytes, action: str) -> tuple[list[tuple[str, str | None]], list[str]]:
    """The rules, and what could not become one. `action` is for a file that does not say."""
    text = re.sub(r"\r\n?", "\n", decoding.text(data))
    lines = [re.split(r"(?:^|\s)#", line)[0].strip() for line in text.split("\n")]
    if text.lstrip().upper().startswith("BEGIN:VCARD"):
        named = _vcards(path, text, action)
    elif any(map(_DIRECTIVE.match, lines)):
        named = _spamassassin(lines)
    else:
        named = (each for line in lines for each in _plain(line, action))
    rules, problems = [], []
    for sender, named_action in named:
        try:
            if named_action in _FAULTS:
                raise UsageError(f"{sender[:80]!r} {_FAULTS[named_action]}")
            rules.append((patterns.pattern_of(sender), named_action))
        except UsageError as error:
            problems.append(str(error))
    return rules, problems if problems or rules else ["it names no sender"]


def _vcards(path: str, text: str, action: str) -> Named:
    """Only their addresses are read. A card inside another is an assistant's, and is left out."""
    depth = 0
    for name, value in _properties(text):
        depth += (name == "BEGIN") - (name == "END")
        if name == "EMAIL" and depth == 1:
            address = re.sub(r"\\(.)", lambda x: " " if x[1] in "nN" else x[1], value)
            is_whole = re.search(r"[^\s<*:]@", address) and "list:" not in address.lower()
            yield address, action if is_whole else "partial"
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
    for line in lines:
        if not (found := _DIRECTIVE.match(line)):
            yield from [(line, "unclear")] if "@" in line else []
        elif found[3].lower() != "from":
            yield line, "conditional"
        else:
            action = "allow" if found[2].lower() in ("white", "welcome") else "block"
            for sender in found[4].replace(",", " ").split():
                yield sender, None if found[1] else action


def _plain(line: str, action: str) -> Named:
    """A line may be senders alone, mailboxes as in a header, or a row of a table with names."""
    cells = [cell.strip(" \"'") for cell in re.split(r"[,;\t]", line)]
    words = [word for cell in cells for word in cell.split()]
    if line.lower().startswith(("list:", "list-id:")):
        senders = [line]
    elif "<" in line:
        senders = [address or line for _, address in getaddresses([line.replace(";", ",")])]
    elif all("@" in word for word in words) or (
        "@" not in line and all(map(_DOMAIN.fullmatch, words))
    ):
        senders = words
    else:
        senders = [found[1] for found in map(_CELL.fullmatch, cells) if found]
    if _SETTING.match(line) or _ACTION.search(line) or (words and not senders):
        yield line, "unclear"
    else:
        yield from ((sender, action) for sender in senders)
