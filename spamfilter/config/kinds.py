"""The types of settings, and how a value from a flag, a variable or the file is read as one.

A ValueError's text is worded to follow the setting's name.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from ipaddress import ip_address, ip_network
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from spamfilter.config.addresses import Address

_SWITCH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


class Syntax(NamedTuple):
    """What `Annotated` adds to a setting's type."""

    metavar: str
    parse: Callable[[str], Any] = str
    # For a path: whether this text names one, given the folder that it would be relative to.
    is_path: Callable[[str, str], bool] | None = None
    is_listed: bool = False  # one text may hold several, with commas or spaces between


def probability(text: str) -> float:
    """Parse `97%`, `0.97` or `0,97`."""
    digits, sign, rest = text.replace(",", ".").partition("%")
    number = -1 if rest.strip() else _number(float, digits.strip() + ("e-2" if sign else ""))
    if not 0 < number < 1:
        forms = f"{number:g}%" if 1 < number < 100 and not sign else "97% or 0.97"
        wanted = f"a probability between 0 and 1, such as {forms}"
        raise ValueError(f"must be {wanted}, not {text[:40]!r}")
    return number


def _count(text: str) -> float:
    if (number := _number(int, text)) < 1:
        raise ValueError(f"must be a whole number above 0, not {text!r}")
    return number


def _days(text: str) -> float:
    if not (number := _number(float, text)) >= 0:
        raise ValueError(f"must be a number of days, not {text!r}")
    return number


def _number(kind: Callable[[str], float], text: str) -> float:
    try:
        return kind(text)
    except ValueError:
        return -1


def _switch(text: str) -> bool:
    if text.lower() not in _SWITCH:
        raise ValueError("must be true or false")
    return _SWITCH[text.lower()]


def _name(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must not hold control characters")
    return text


def _address(text: str) -> str:
    if text:
        Address.parse(text)
    return text


def _resolver(text: str) -> str:
    """A host name would need another resolver to find it."""
    if (text := text.strip().lower()) in ("", "none", "system"):
        return text.removeprefix("none")
    with suppress(ValueError):
        return str(Address(str(ip_address(text)), 53))
    with suppress(ValueError):
        address = Address.parse(text.replace("localhost:", "127.0.0.1:"))
        return str(Address(str(ip_address(address.host)), address.port))
    raise ValueError(f'must be "system", or an address such as 127.0.0.1:53, not {text[:60]!r}')


def _zones(text: str) -> str:
    if not re.fullmatch(r"[\s,]*+(?:[\w-]{1,63}(?:\.[\w-]{1,63})++\.?(?:[\s,]++|$))*+", text, re.A):
        raise ValueError(f"must be DNS zones, such as zen.spamhaus.org, not {text[:60]!r}")
    return text


def _peer(text: str) -> str:
    if text.lower() not in ("", "rspamd", "spamassassin"):
        raise ValueError(f"must be rspamd or spamassassin, not {text[:60]!r}")
    return text.lower()


def _url(text: str) -> str:
    if text and not text.startswith(("postgresql://", "postgres://")):
        raise ValueError("must start with postgresql://; leave it out to use SQLite")
    return text


def _mode(text: str) -> str:
    if len(text) not in (3, 4) or text.strip("01234567"):
        raise ValueError('must be octal, such as "660"')
    return text


def _network(text: str) -> str:
    try:
        ip_network(text, strict=False)
    except ValueError:
        raise ValueError(f"must be like 192.0.2.7 or 192.0.2.0/24, not {text!r}") from None
    return text


def _is_a_folder(text: str, base: str) -> bool:
    return bool(text) and (text[0] in "/.~" or os.path.isdir(os.path.join(base, text)))


Switch = Annotated[bool, Syntax("SWITCH", _switch)]
Count = Annotated[int, Syntax("N", _count)]
Days = Annotated[float, Syntax("DAYS", _days)]
Probability = Annotated[float, Syntax("P", probability)]
Name = Annotated[str, Syntax("NAME", _name)]
AnyCase = Annotated[str, Syntax("NAME", str.casefold)]
Command = Annotated[str, Syntax("COMMAND")]
Host = Annotated[str, Syntax("HOST", is_listed=True)]
Network = Annotated[str, Syntax("NETWORK", _network)]
Socket = Annotated[str, Syntax("ADDRESS", _address)]
ResolverAddress = Annotated[str, Syntax("RESOLVER", _resolver)]
Zone = Annotated[str, Syntax("ZONE", _zones, is_listed=True)]
Peer = Annotated[str, Syntax("FILTER", _peer)]
Url = Annotated[str, Syntax("URL", _url)]
Mode = Annotated[str, Syntax("MODE", _mode)]
File = Annotated[str, Syntax("FILE", is_path=lambda *_: True)]
Folder = Annotated[str, Syntax("DIR", is_path=lambda *_: True)]
StarterFile = Annotated[
    str, Syntax("STARTER", str.lower, lambda x, _: x.lower() not in ("", "none"))
]
SentenceModel = Annotated[str, Syntax("SENTENCES", is_path=_is_a_folder)]
ModelName = Annotated[Literal["default", "nb-set", "nb-count"], Syntax("MODEL")]
Tls = Annotated[Literal["none", "starttls", "tls"], Syntax("TLS")]
LogFormat = Annotated[Literal["text", "json"], Syntax("FORMAT")]


def syntax_of(annotation: Any) -> Syntax:
    """That of a plain value, or of the items of a list."""
    inner, *more = get_args(annotation)
    return more[0] if get_origin(annotation) is Annotated else syntax_of(inner)


def value_of(annotation: Any, given: Any, base: str) -> Any:
    """`base` is the folder that a relative path starts from."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, type) and is_dataclass(annotation):
        return annotation(**table_of(annotation, given, base))
    if origin in (Union, UnionType):  # with None, which only a default can be
        return value_of(inner[0], given, base)
    if origin is tuple:
        items = given if isinstance(given, list | tuple) else [given]
        found = [value_of(inner[0], item, base) for item in items]
        if not is_dataclass(inner[0]) and syntax_of(annotation).is_listed:
            found = " ".join(found).replace(",", " ").split()
        return tuple(found)
    if origin is dict:
        if not isinstance(given, dict):
            raise ValueError('must be a table, such as { "name" = "value" }')
        keys, values = inner
        return {value_of(keys, key, base): value_of(values, x, base) for key, x in given.items()}
    return _plain(*inner, given=given, base=base)


def table_of(owner: type, table: Any, base: str) -> dict[str, Any]:
    """The values of a TOML table, whose keys are the settings of this dataclass."""
    known = {field.name: field.type for field in fields(owner) if field.metadata}
    if not isinstance(table, dict):
        raise ValueError("must be tables, each under a line with its name in [[ and ]]")
    for name in table.keys() - known.keys():
        import difflib  # slow to import

        near = difflib.get_close_matches(name, known, 1)
        remedy = f"did you mean {near[0]!r}?" if near else "docs/settings.md lists them all"
        raise ValueError(f"there is no setting {name!r}; {remedy}")
    return {name: named(name, known[name], given, base) for name, given in table.items()}


def named(name: str, annotation: Any, given: Any, base: str = "") -> Any:
    """Like `value_of`, with the name of its key, flag or variable in any error."""
    try:
        return value_of(annotation, given, base)
    except ValueError as problem:
        raise ValueError(f"{name} {problem}") from None


def _plain(python_type: Any, syntax: Syntax, *, given: Any, base: str) -> Any:
    if python_type in (bool, int, float):
        return syntax.parse(str(given))
    text = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not isinstance(text, str) or "\0" in text:
        raise ValueError("must be text in quotes")
    if (choices := get_args(python_type)) and text not in choices:
        raise ValueError(f"must be one of {', '.join(choices)}, not {text!r}")
    if not (syntax.is_path and syntax.is_path(text, base)):
        return syntax.parse(text)
    if not text:
        raise ValueError("is empty; give a path")
    return os.path.abspath(os.path.join(base, os.path.expanduser(text)))
