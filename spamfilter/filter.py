"""`Filter`: the public API. Whatever is added here is kept in every later release."""

import os
import warnings
from typing import Self

from spamfilter import config as configuration
from spamfilter.config import running
from spamfilter.config.owners import Owner
from spamfilter.engine import CHANGES, Engine, Purpose, label_warning
from spamfilter.engine.wording.names import name_of
from spamfilter.mail import stamp
from spamfilter.verdict import Envelope, Verdict

__all__ = ["Filter", "Verdict"]


class Filter:
    """A store and its model. Threads may share one; after a fork, open another.

    Settings not given here come from the environment and the config file, as for the command.
    `user` names a personal model; without it, calls are for the site's.
    """

    def __init__(
        self,
        data_dir: str | os.PathLike[str] | None = None,
        *,
        config: str | os.PathLike[str] | None = None,
        model: str | None = None,
    ) -> None:
        flags = {"data_dir": data_dir, "config": config, "model": model}
        self._engine = Engine(running.naming_users_alike(configuration.load(flags)))
        self._engine.admin.keep_following()

    def classify(
        self, message: bytes, *, user: str | None = None, recipient: str = "", client: str = ""
    ) -> Verdict:
        """`recipient` and `client`, an IP address, are for exemptions and personal models."""
        owner = None if user is None else self._owner(user)
        envelope = Envelope((recipient,) if recipient else (), client=client, owner=owner)
        return self._engine.scanner.scan(_as_bytes(message), envelope).verdict

    def stamp(self, message: bytes, *, user: str | None = None) -> bytes:
        """The message with its verdict in `X-Spam` headers."""
        return stamp.stamp(_as_bytes(message), self.classify(message, user=user).headers)

    def explain(self, message: bytes, *, user: str | None = None) -> list[tuple[str, float]]:
        """Features and their weights, strongest first. The weights add up to the score."""
        scan = self._engine.scanner.scan(_as_bytes(message), Envelope(owner=self._owner(user)))
        return [(name_of(weight), weight.amount) for weight in scan.explanation().evidence]

    def learn(self, message: bytes, label: str, *, user: str | None = None) -> bool:
        """Teach "spam", "ham" or a category. False if it was known already."""
        if warning := label_warning(label or ""):
            warnings.warn(warning, stacklevel=2)
        return self._teach(message, label or "", user)

    def forget(self, message: bytes, *, user: str | None = None) -> bool:
        """Take a lesson back. False if there was none."""
        return self._teach(message, None, user)

    def counts(self, *, user: str | None = None) -> dict[str, int]:
        """Lessons by label."""
        return self._engine.overview(self._owner(user)).by_label()

    def allow(self, sender: str, *, user: str | None = None) -> bool:
        """For an address, `@domain`, `@.domain` or `list:ID`. False if nothing changed."""
        return self._set_rule(sender, "allow", user)

    def block(self, sender: str, *, user: str | None = None) -> bool:
        return self._set_rule(sender, "block", user)

    def remove_rule(self, sender: str, *, user: str | None = None) -> bool:
        return self._set_rule(sender, None, user)

    def rules(self, *, user: str | None = None) -> dict[str, str]:
        """Each address, domain or list, with "allow" or "block"."""
        return self._engine.rules(self._owner(user)).senders()

    def _set_rule(self, sender: str, action: str | None, user: str | None) -> bool:
        owner = self._owner(user)
        doubt = self._engine.roster.doubt(user, owner) if user and action else None
        has_changed, caveats = self._engine.rules(owner).set_sender(sender, action)
        for caveat in filter(None, [doubt, *caveats]):
            warnings.warn(caveat, stacklevel=3)
        return has_changed

    def _teach(self, message: bytes, label: str | None, user: str | None) -> bool:
        mail = self._engine.reader.examine(_as_bytes(message), Purpose.TEACH)
        return self._engine.teaching(self._owner(user)).teach(mail, label) in CHANGES

    def _owner(self, user: str | None) -> Owner:
        return self._engine.directory.person(user)

    def close(self) -> None:
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _as_bytes(raw: bytes) -> bytes:
    if not isinstance(raw, bytes | bytearray | memoryview):
        raise TypeError(f"a message is bytes, not {type(raw).__name__}; read it in binary mode")
    return bytes(raw)
