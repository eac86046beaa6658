"""Whom a lesson, a rule or a verdict belongs to.

A name as someone gave it is a `str`, or None if they gave none. directory.py makes it an
`Owner`. Whatever can be about all owners at once takes a `Scope`.
"""

from enum import Enum


class Owner(str):
    """One person, or the site. Its text is what the ledger stores."""

    __slots__ = ()

    @property
    def is_site(self) -> bool:
        return self == SITE

    @property
    def user(self) -> str | None:
        """The person's name, or None for the site."""
        return None if self.is_site else str(self)

    @property
    def shown(self) -> str:
        return self.user or "the site"


class Everyone(Enum):
    EVERYONE = "everyone"


SITE, EVERYONE = Owner(), Everyone.EVERYONE
Scope = Owner | Everyone


def only(scope: Scope) -> Owner | None:
    """The one owner that a query must be narrowed to, if any."""
    return None if scope is EVERYONE else scope


def seen_by(owner: Owner) -> Scope:
    """Whose data an owner may see: the site sees everyone's, and a person only their own."""
    return EVERYONE if owner.is_site else owner
