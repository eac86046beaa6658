"""Whether a folder that a symbolic link leads to is still its user's own.

The daemon can read everyone's mail, so a user's link must not make it read another's as theirs.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath

from spamfilter.config import places


class Claims:
    """Which users' paths lead to each real folder, at one moment."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [*filter(places.is_pattern, patterns)]
        self._users: dict[str, set[str]] | None = None

    def is_own(self, pattern: str, user: str, path: str) -> bool:
        """Whether `path`, in the mailbox that the pattern gives this user, is theirs."""
        real, top = os.path.realpath(path), os.path.dirname(pattern.partition("{")[0])
        home = "/".join(path.split("/")[: places.home_in(pattern).count("/") + 1])
        unlinked = os.path.join(os.path.realpath(top), os.path.relpath(home, top))
        if PurePath(real).is_relative_to(unlinked):
            return True
        claims = self._claims()
        if any(claims[str(x)] - {user} for x in (real, *PurePath(real).parents)):
            return False
        try:
            return os.stat(real).st_uid == os.stat(home).st_uid
        except OSError:
            return False

    def _claims(self) -> dict[str, set[str]]:
        if self._users is None:
            self._users = defaultdict(set)
            for pattern in {*self._patterns, *map(places.home_in, self._patterns)}:
                for path, user in places.users_in(pattern):
                    self._users[os.path.realpath(path)].add(user)
        return self._users
