"""Whom a rule is about, in the one spelling that is stored.

ada@example.org         an address
@example.org            every address at that domain
@.example.org           and at all domains below it
list:dev.example.org    mail with that List-Id
"""

import re
from contextlib import suppress

from spamfilter.errors import UsageError
from spamfilter.mail import people, regexes, sites

LIST = "list:"
_FORMS = "give ada@example.org, @example.org, @.example.org or list:dev.example.org"
_DOMAIN = regexes.lazy(r"(?:[a-z0-9_-]{1,63}\.){0,20}[a-z0-9_-]{1,63}")
_LOCAL_PART = regexes.lazy(r"(?=.*\w)[^\s@<>*?,;:\"()\[\]\\]{1,128}")
_LIST_ID = regexes.lazy(r"[^\s@<>*,;\"]{1,255}")
_LIST_PREFIX = regexes.lazy(r"list(?:-id)?:\s*", re.I)
_SCHEME = regexes.lazy(r"(?:mailto|smtp):\s*([^?]*).*", re.I)
_ALL_BELOW = regexes.lazy(r"(?:\*?@)?\*?\.(?=[^@]*$)")
_RESERVED = ("example", "test", "invalid", "localhost", "local", "internal")  # RFC 2606, RFC 6762
_MOST_LABELS = 10


def pattern_of(text: str) -> str:
    """Normalise a typed pattern. One that could never match is refused, with the reason."""
    plain = text.strip().rstrip(",;")
    plain = plain[1:-1] if plain[:1] == plain[-1:] and plain[:1] in "'\"" else plain
    is_list = _LIST_PREFIX.match(plain)
    plain = plain[is_list.end() :] if is_list else plain
    plain = inner[1].strip() if (inner := re.fullmatch(r"[^<>]*<([^<>]*)>", plain)) else plain
    pattern = LIST + plain.casefold() if is_list else _mended(plain)
    if fault := fault_in(pattern):
        raise UsageError(f"{text[:80]!r} {fault}")
    ending = pattern.rpartition(".")[2]
    is_meant = is_list or ("@" in plain and not plain.endswith(f"*.{ending}"))
    if not (is_meant or ending in _RESERVED or sites.is_ending(ending)):
        problem = f"{text[:80]!r} is no domain, since none ends in .{ending}"
        raise UsageError(f"{problem}. A rule names a sender, never a file; {_FORMS}")
    return pattern


def of_address(address: str) -> str:
    """The pattern for a message's sender. An address spelled like a wider pattern is refused."""
    if address.startswith(("@", LIST)) or fault_in(address):
        raise UsageError(f"{address[:80]!r} is no address that a rule can hold; teach its mail")
    return address


def fault_in(pattern: str) -> str:
    """Why no mail could match the pattern, and what to type instead; "" if it is valid."""
    if not pattern.isprintable():
        return "holds an invisible character; type it anew"
    if pattern.startswith(LIST):
        is_sound = _LIST_ID.fullmatch(pattern.removeprefix(LIST))
        return "" if is_sound else "is no list's ID; give what its List-Id header has in < and >"
    local, at, domain = pattern.rpartition("@")
    name = domain if local else domain.removeprefix(".")
    if "*" in pattern or "?" in pattern:
        return f"has a wildcard where a rule can have none; {_FORMS}"
    if not (at and _DOMAIN.fullmatch(name) and (not local or _LOCAL_PART.fullmatch(local))):
        return f"is no address; {_FORMS}"
    if name.rpartition(".")[2].isdecimal():
        return f"is no address, since no domain ends in a number; {_FORMS}"
    if "." not in domain and sites.is_ending(domain):
        remedy = "give the whole domain" if local else f"for every domain under it, give @.{name}"
        return f"has only the ending of a domain, where nobody has an address; {remedy}"
    return ""


def matching(address: str, list_id: str = "") -> list[str]:
    """The patterns that cover a message, the most specific first. An argument may be empty."""
    local, _, domain = address.rpartition("@")
    labels = domain.strip(".").split(".")
    endings = (".".join(labels[start:]) for start in range(len(labels))[-_MOST_LABELS:])
    found = [address, people.without_detail(address)] if local else []
    found += [LIST + list_id] if list_id else []
    found += [f"@{domain}", *(f"@.{ending}" for ending in endings)] if domain else []
    return [*dict.fromkeys(found)]


def shown(pattern: str) -> str:
    """The pattern for display, with an international domain in its own letters."""
    if "xn--" not in pattern or pattern.startswith(LIST):
        return pattern
    import idna  # slow to import, and seldom needed

    local, at, domain = pattern.rpartition("@")
    labels = domain.split(".")
    for index, label in enumerate(labels):
        with suppress(UnicodeError):
            labels[index] = idna.decode(label) if label.startswith("xn--") else label
    return local + at + ".".join(labels)


def _mended(text: str) -> str:
    if scheme := _SCHEME.fullmatch(text):
        from urllib.parse import unquote

        text = unquote(scheme[1])
    if below := _ALL_BELOW.match(text):
        return "@." + people.canonical("@" + text[below.end() :])[1:]
    is_domain = "@" not in text and "." in text
    return people.canonical("@" + text if is_domain else text.removeprefix("*"))
