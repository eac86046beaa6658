"""Which part of a host's name someone registered, by the Public Suffix List."""

from functools import cache, lru_cache
from typing import Any


def is_same_site(one: str, other: str) -> bool:
    if one.split(".")[-2:] != other.split(".")[-2:]:
        return False
    return one.removeprefix("www.") == other or registered(one) == registered(other)


@lru_cache(maxsize=4_096)
def registered(host: str) -> str:
    """The part of a host's name that someone registered."""
    return host if host.count(".") < 2 else _suffix_list().privatesuffix(host[-254:]) or host


def is_ending(host: str) -> bool:
    """Whether domains are registered under it, as under `xyz` and `co.uk`."""
    known = _suffix_list(accept_encoded_idn=True, accept_unknown=False, only_icann=True)
    return bool(known.is_public(host))


@cache
def _suffix_list(**choices: Any) -> Any:
    from publicsuffixlist import PublicSuffixList  # it takes 30 ms to load

    return PublicSuffixList(**{"accept_encoded_idn": False, **choices})
