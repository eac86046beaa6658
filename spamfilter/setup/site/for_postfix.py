"""The changes to Postfix: the milter, and a way for each message to reach Dovecot's Sieve."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from spamfilter.config import postfix
from spamfilter.config.addresses import Address
from spamfilter.config.settings import Settings
from spamfilter.errors import ConfigError, SpamfilterError
from spamfilter.setup.site import changes, for_dovecot, handover
from spamfilter.setup.site.changes import ChangedFiles
from spamfilter.setup.site.dovecot import Dovecot
from spamfilter.setup.site.handover import Handover
from spamfilter.system import programs

LMTP = "private/dovecot-lmtp"
_PROCMAILRC = "/etc/procmailrc"
_TO_SIEVE = """\
# Dovecot's Sieve files spam. Other mail goes on to the user's own rules.
:0
* ^X-Spam: Yes
* ! ^X-Spamfilter-Verdict:
{{
  DROPPRIVS=yes
  :0w
  | {}
}}
"""
_FOR_THE_USER = """\
# A stamp that names no user was for several people. This puts the recipient's own in its place.
:0fw
* 1^0 ^X-Spamfilter-Signature:
* 1^0 ^X-Spam-Signature:
* -1^0 ^X-Spam-User:
| /usr/bin/env USER="$LOGNAME" {}

"""
_READ = "virtual_transport", "local_transport", "mailbox_transport", "mailbox_command"
_STRANGERS = "203.0.113.7", "2001:db8::7"  # only a table's entry for all clients covers these


class PostfixPlan(NamedTuple):
    files: dict[str, str]
    handover: Handover | None
    warnings: list[str]


def has_virtual_users(folder: str) -> bool:
    return any(postfix.settings_in(folder, "virtual_mailbox_domains").values())


def plan(
    folder: str, journal: ChangedFiles, settings: Settings, dovecot: Dovecot | None
) -> PostfixPlan:
    """Plan the changes. It starts from main.cf without our edits, so it can be run again."""
    with _draft(folder, journal.without_ours(f"{folder}/main.cf") or "") as draft:
        warnings = _add_milter(draft, settings.milter) if settings.milter else []
        found = PostfixPlan({}, None, [])
        if dovecot:
            now = postfix.settings_in(draft, *_READ)
            maps, found = _delivery(now, draft, folder, journal, settings, dovecot)
            for name, table in maps.items():
                _append(draft, name, table)
        files = found.files | {f"{folder}/main.cf": changes.read(f"{draft}/main.cf") or ""}
    return PostfixPlan(
        files, found.handover, [x.replace(draft, folder) for x in warnings] + found.warnings
    )


@contextmanager
def _draft(folder: str, main: str) -> Iterator[str]:
    """A config folder with this main.cf. Its other files are links, for `$config_directory`."""
    with tempfile.TemporaryDirectory() as draft:
        for name in (name for name in os.listdir(folder) if not name.startswith("main.cf")):
            os.symlink(f"{folder}/{name}", f"{draft}/{name}")
        Path(draft, "main.cf").write_bytes(os.fsencode(main))
        os.utime(f"{draft}/main.cf", (0, 0))  # or Postfix would wait for so new a file to settle
        try:
            yield draft
        except SpamfilterError as error:
            raise type(error)(str(error).replace(draft, folder)) from None


def _set(draft: str, name: str, value: str) -> None:
    programs.output("postconf", "-c", draft, "-e", f"{name} = {value}")
    os.utime(f"{draft}/main.cf", (0, 0))


def _append(draft: str, name: str, item: str) -> None:
    (written,) = postfix.settings_in(draft, name, expanded=False).values()
    _set(draft, name, f"{written}, {item}" if written else item)


def _add_milter(draft: str, setting: str) -> list[str]:
    """Returns warnings. Postfix expands each value for us, however it refers to another."""
    address = Address.parse(setting)
    ours = str(address) if address.path else f"inet:{address}"
    if address.path and "y" in programs.output("postconf", "-c", draft, "-Fh", "*/inet/chroot"):
        problem = f"Postfix runs in a chroot, from which it cannot reach {ours}"
        raise ConfigError(f"{problem}; give --milter 127.0.0.1:PORT")

    def has_ours(milters: str) -> bool:
        return ours in milters or f"localhost:{address.port}" in milters

    # Ours goes last, to see the other milters' results. They keep main.cf's default action.
    entry = f"{{ {ours}, default_action=accept }}"
    before = postfix.settings_in(draft, "smtpd_milters", "non_smtpd_milters", "smtpd_milter_maps")
    if not has_ours(before["smtpd_milters"]):
        _append(draft, "smtpd_milters", entry)
        if postfix.settings_in(draft, *before)["non_smtpd_milters"] != before["non_smtpd_milters"]:
            _set(
                draft, "non_smtpd_milters", before["non_smtpd_milters"]
            )  # local mail is not scored
    warnings = [
        f"master.cf has {line}, so add {ours} there if mail from outside comes that way"
        for line in programs.output("postconf", "-c", draft, "-Px").splitlines()
        if re.match(r"(\S*:)?(smtp|25|smtpd)/\w+/smtpd_milter(s|_maps) =", line)
        if not has_ours(line)
    ]
    if maps := before["smtpd_milter_maps"]:
        remedy = f"put `, {entry}` at the end of each such line, or that in place of DISABLE"
        found = postfix.look_up(draft, postfix.words(maps), _STRANGERS, "smtpd_milter_maps")
        if not all(map(has_ours, found.values())):
            problem = f"smtpd_milter_maps = {maps} names other milters for clients from outside"
            raise ConfigError(f"{problem}; {remedy}")
        if not found:
            problem = f"mail from the clients in smtpd_milter_maps = {maps} is not filtered"
            warnings.append(f"{problem} unless their line has {ours}; if it should be, {remedy}")
    return warnings


def _delivery(
    now: dict[str, str],
    draft: str,
    folder: str,
    journal: ChangedFiles,
    settings: Settings,
    dovecot: Dovecot,
) -> tuple[dict[str, str], PostfixPlan]:
    """Plan how mail reaches Sieve. Returns the tables to add to main.cf, and the rest."""
    if has_virtual_users(draft):
        if (agent := now["virtual_transport"]).partition(":")[0] == "virtual":
            found = handover.of_virtual_users(draft, dovecot, settings.ignore_domain)
            return _handing("transport_maps", folder, found)
    elif now["local_transport"].partition(":")[0] != "local":
        agent = now["local_transport"]
    elif not (agent := now["mailbox_transport"] or now["mailbox_command"]):
        return _handing("mailbox_transport_maps", folder, handover.of_accounts(draft, dovecot))
    elif "procmail" in agent:
        rules = f"{folder}/spamfilter.procmailrc"
        own = _FOR_THE_USER.format(for_dovecot.program(dovecot, "filter")) if settings.sieve else ""
        files = {rules: own + _TO_SIEVE.format(dovecot.program("dovecot-lda"))}
        files[_PROCMAILRC] = f"INCLUDERC={rules}\n{journal.without_ours(_PROCMAILRC) or ''}"
        return {}, PostfixPlan(files, None, [])
    warning = f"mail is stored by {agent}; have that file what has `X-Spam: Yes` in Junk"
    return {}, PostfixPlan({}, None, [] if re.search("lmtp|dovecot", agent) else [warning])


def _handing(maps: str, folder: str, found: Handover) -> tuple[dict[str, str], PostfixPlan]:
    warnings = []
    if found.left or not found.keys:
        names = ", ".join(found.left[:10]) + (", ..." if found.left[10:] else "") or "anyone"
        cause = "Dovecot is down, does not know them, or would not store their mail as Postfix does"
        warnings.append(f"spam is stamped but not filed for {names}: {cause}")
    if not found.keys:
        return {}, PostfixPlan({}, None, warnings)
    warnings.append("mailboxes go to Dovecot by name, so run this again when you add or remove one")
    table = f"{folder}/spamfilter-users"
    lines = "".join(f"{key} lmtp:unix:{LMTP}\n" for key in found.keys)
    lines += "".join(f"{key} virtual:\n" for key in found.extending)
    return {maps: f"texthash:{table}"}, PostfixPlan({table: lines}, found, warnings)
