"""Whether an account's password or token command will work where no person is: in a unit."""

import os
import re
import sys
from contextlib import suppress
from importlib.resources import files

from spamfilter.config import credentials
from spamfilter.config.settings import Account
from spamfilter.errors import SpamfilterError
from spamfilter.setup.files import user_units
from spamfilter.system import programs

_KEPT = ("HOME", "USER", "LOGNAME", "LANG", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
_NO_KEYS = {"GNUPGHOME": os.devnull}
_PATH = re.compile(r'^Environment="?PATH=([^"\n]*)', re.M)


def is_enabled() -> bool:
    return os.path.lexists(user_units() / "default.target.wants/spamfilter.service")


def trouble(account: Account) -> str | None:
    """Why the account's command, which works in this shell, would fail in a unit."""
    command = account.token_command or account.password_command
    if not command:
        return None
    kind = "token" if account.token_command else "password"
    what = f"the {kind} command of {account.name}"
    environment = {name: os.environ[name] for name in _KEPT if name in os.environ}
    environment["PATH"] = _path()
    with suppress(SpamfilterError):
        credentials.output_of(command, environment | _NO_KEYS)
        return None
    try:
        credentials.output_of(command, environment)
    except SpamfilterError:
        return (
            f"{what} will fail in a systemd unit, which has no terminal, none of your shell's "
            f"variables, and only {environment['PATH']} as its PATH; give whole paths, as "
            "docs/imap.md does"
        )
    if _has_open_keys():
        return None
    return (
        f"{what} will fail in a systemd unit once gpg's agent forgets your passphrase, as after a "
        "restart; keep the secret in a file that only you can read, as docs/imap.md does"
    )


def _path() -> str:
    """The PATH of the unit that `init` wrote or would write. launchd gets the shell's."""
    if sys.platform == "darwin":
        return os.pathsep.join(os.get_exec_path())
    unit = files("spamfilter").joinpath("systemd/user/spamfilter.service").read_text("utf-8")
    with suppress(OSError):
        unit += (user_units() / "spamfilter.service").read_text("utf-8", "replace")
    return str(_PATH.findall(unit)[-1]).replace("%h", os.path.expanduser("~"))


def _has_open_keys() -> bool:
    """Whether none of gpg's keys has a passphrase. The agent marks such a key C, for clear."""
    with suppress(SpamfilterError):
        lines = programs.output("gpg-connect-agent", "keyinfo --list", "/bye").splitlines()
        return {"".join(x.split()[7:8]) for x in lines if x.startswith("S KEYINFO")} == {"C"}
    return False
