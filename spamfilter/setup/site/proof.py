"""What worked on a server before a change, and the demand that it still does.

Each `of_` method raises ConfigError for what no longer works, or for what the change itself needs.
"""

import time
from collections.abc import Callable
from itertools import product

from spamfilter.errors import ConfigError
from spamfilter.setup.site import health
from spamfilter.setup.site.doveconf import SIEVE_LISTS
from spamfilter.setup.site.dovecot import Dovecot
from spamfilter.setup.site.handover import Handover
from spamfilter.setup.site.health import Findings

_SETTLING, _RELOADING = 0.5, 4  # seconds: until the old processes have gone, and at the most


class Proof:
    def __init__(self, postfix: str, dovecot: Dovecot | None, handover: Handover | None) -> None:
        self._postfix, self._dovecot, self._handover = postfix, dovecot, handover
        known = dovecot.people() if dovecot else []
        self._people = sorted({*known, *(handover.keys if handover else ())})
        self._worked = {what for what, trouble in self._everything().items() if not trouble}

    def of_files(self, scripts: list[str]) -> None:
        assert self._dovecot
        dovecot = Dovecot(self._dovecot.config)  # as the files are now
        _demand(self._lost(health.of_settings(dovecot, self._people)))
        # If one of ours fails for a user, Sieve does not go on to the user's own.
        kinds = {_sieve_fields(dovecot, user): user for user in reversed(self._people)} | {(): ""}
        for script, user in product(scripts, kinds.values()):
            _demand(health.of_script(dovecot, script, user, is_global=True))

    def of_dovecot(self, lmtp: str) -> None:
        dovecot = self._dovecot
        assert dovecot
        _demand(_settled(lambda: self._lost(health.of_dovecot(dovecot, self._people))))
        if handover := self._handover:  # or mail for these would bounce
            addresses = [key if "@" in key else f"{key}@localhost" for key in handover.keys]
            addresses += [addresses[0].replace("@", f"{x}detail@") for x in handover.delimiter]
            _demand(_settled(lambda: health.of_lmtp(lmtp, addresses)))

    def of_postfix(self) -> None:
        if folder := self._postfix:
            _demand(_settled(lambda: self._lost(health.of_postfix(folder, self._people))))

    def gaps(self) -> list[str]:
        """A warning for each server that did nothing for any user even before."""
        wanted = {
            "Postfix takes mail for": self._postfix,
            "Dovecot opens the inbox of": self._dovecot,
        }
        return [
            f"it is not proved that {what} any user; try `spamfilter doctor --to ADDRESS`"
            for what, server in wanted.items()
            if server and not any(each.startswith(what) for each in self._worked)
        ]

    def after_restoring(self) -> str:
        for what, trouble in _settled(lambda: self._lost(self._everything())).items():
            return (
                f"The files are as they were, but this still fails: {what} ({trouble}); restart it"
            )
        remedy = "to make the changes by hand, adapt the lines that are shown without --apply"
        return f"Postfix and Dovecot are as they were; {remedy}"

    def _everything(self) -> Findings:
        dovecot, folder, people = self._dovecot, self._postfix, self._people
        found = health.of_postfix(folder, people) if folder else {}
        if dovecot:
            found |= health.of_settings(dovecot, people) | health.of_dovecot(dovecot, people)
        return found

    def _lost(self, found: Findings) -> Findings:
        return {
            what: trouble for what, trouble in found.items() if trouble and what in self._worked
        }


def _sieve_fields(dovecot: Dovecot, user: str) -> tuple[tuple[str, str], ...]:
    return tuple(x for x in dovecot.fields(user).items() if x[0].startswith(SIEVE_LISTS))


def _settled(look: Callable[[], Findings]) -> Findings:
    """The findings about a server that has just been told to reload."""
    deadline = time.monotonic() + _RELOADING
    while True:
        time.sleep(_SETTLING)
        if not any((found := look()).values()) or time.monotonic() > deadline:
            return found


def _demand(found: Findings) -> None:
    for what, trouble in found.items():
        if trouble:
            raise ConfigError(f"with the changes, this fails: {what} ({trouble})")
