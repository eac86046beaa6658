"""What `init` was asked to do."""

from dataclasses import dataclass
from typing import Any

from spamfilter import config as configuration
from spamfilter.engine import Engine


@dataclass
class InitRequest:
    config: str  # the config file to read or write; empty until the usual one has been chosen
    flags: dict[str, Any]  # each setting's flag, with None for one that was not given
    user: str | None = None
    maildir: str | None = None
    units: str = ""  # the folder for a site's systemd unit
    account: bool = False  # ask for a new account, even if the config file has one
    yes: bool = False
    apply: bool = False
    undo: bool = False
    blocklists: bool = False

    def engine(self) -> Engine:
        engine = Engine(configuration.load({**self.flags, "config": self.config}), self.user)
        engine.admin.catch_up()
        return engine
