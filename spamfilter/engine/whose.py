"""Refusing to act for a user who does not exist, or whose mail is recorded as another's."""

import re

from spamfilter.config.owners import EVERYONE, SITE, Owner
from spamfilter.engine import Engine
from spamfilter.errors import UsageError
from spamfilter.store.history import Entry, Search

_BY_ENVELOPE = ("smtp", "lmtp", "milter")  # these doors know whom a message is for


def doubt(engine: Engine, name: str | None, owner: Owner) -> str | None:
    """`owner` is whom `name` was taken for."""
    return engine.roster.doubt(name, owner, engine.history(EVERYONE).owners()) if name else None


def demand_user(engine: Engine, name: str | None, owner: Owner) -> None:
    if problem := doubt(engine, name, owner):
        raise UsageError(problem)


def demand_mail(engine: Engine, name: str | None, owner: Owner) -> None:
    """For a page or a digest, which would stay empty."""
    history = engine.history(EVERYONE)
    if name and owner not in (seen := history.owners()):
        if account := engine.directory.account_of_another(owner):
            remedy = f'name that user, or set owner = "{owner}" for the account'
            raise UsageError(
                f"the mail of the account {account[0]} is {_whose(account[1])}; {remedy}"
            )
        rows = history.recent(Search(owner)) if seen else []
        others = [x.owner for x in rows if x.door not in _BY_ENVELOPE and _is_to(x, owner)]
        is_per_user = engine.settings.listen or engine.settings.lmtp or engine.settings.milter
        if others or (seen == {SITE} and not is_per_user):
            whose = others[0] if others else SITE
            remedy = "name no user" if whose.is_site else "name that user"
            problem = f"the history has no mail of {owner}: it is recorded as {_whose(whose)}"
            raise UsageError(f"{problem}; {remedy}, or have the mail checked with --user {owner}")
    demand_user(engine, name, owner)


def _is_to(mail: Entry, address: str) -> bool:
    return address in re.split(r"[\s,<>]", mail.recipient.casefold())


def _whose(owner: Owner) -> str:
    return f"{owner.shown}'s"
