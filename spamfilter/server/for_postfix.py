"""The changes to Postfix: the milter, and a way for each message to reach Dovecot's Sieve."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from spamfilter.config.addresses import Address
from spamfilter.config.settings import Settings
from spamfilter.errors import ConfigError
from spamfilter.processes import programs
from spamfilter.server import for_dovecot, handover
from spamfilter.server.changes import Journal
from spamfilter.server.dovecot import Dovecot
from spamfilter.server.handover import Handover
from spamfilter.users import postfix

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
_READ = """smtpd_milters non_smtpd_milters transport_maps mailbox_transport_maps virtual_transport
    local_transport mailbox_transport mailbox_command""".split()


class Plan(NamedTuple):
    files: dict[str, str]
    handover: Handover | None
    warnings: list[str]


def has_virtual_users(folder: str) -> bool:
    return any(postfix.settings_in(folder, "virtual_mailbox_domains").values())


def plan(folder: str, journal: Journal, settings: Settings, dovecot: Dovecot | None) -> Plan:
    """Plan the changes. It starts from main.cf without our edits, so it can be run again."""
    with tempfile.TemporaryDirectory() as draft:
        main = Path(draft, "main.cf")
        original = journal.without_ours(f"{folder}/main.cf") or ""
        main.write_bytes(os.fsencode(original.replace("$config_directory", folder)))
        os.utime(main, (0, 0))  # or Postfix would wait for so new a file to settle
        shutil.copy2(f"{folder}/master.cf", draft)
        now = postfix.settings_in(draft, *_READ, expanded=False)
        values, warnings = _milter(now, settings.milter, draft) if settings.milter else ({}, [])
        found = Plan({}, None, [])
        if dovecot:
            maps, found = _delivery(now, draft, folder, journal, settings, dovecot)
            values |= maps
        main.write_bytes(os.fsencode(original))
        for setting in map(" = ".join, values.items()):  # one at a time, for a fixed order
            os.utime(main, (0, 0))
            programs.output("postconf", "-c", draft, "-e", setting)
        files = found.files | {f"{folder}/main.cf": os.fsdecode(main.read_bytes())}
    return Plan(files, found.handover, warnings + found.warnings)


def _milter(now: dict[str, str], setting: str, folder: str) -> tuple[dict[str, str], list[str]]:
    address = Address.parse(setting)
    ours = str(address) if address.path else f"inet:{address}"
    asking = "postconf", "-c", folder
    if address.path and "y" in programs.output(*asking, "-Fh", "*/inet/chroot").split():
        problem = f"Postfix runs in a chroot, from which it cannot reach {ours}"
        raise ConfigError(f"{problem}; give --milter 127.0.0.1:PORT")
    services = programs.output(*asking, "-P").splitlines()
    warnings = [
        f"master.cf has {line}, so add {ours} there if mail from outside comes that way"
        for line in services
        if re.match(r"(\S*:)?(smtp|25|smtpd)/\w+/smtpd_milters =", line) and ours not in line
        if "$smtpd_milters" not in line
    ]
    if any(name in now["smtpd_milters"] for name in (ours, f"localhost:{address.port}")):
        return {}, warnings
    # Ours goes last, to see the other milters' results. They keep main.cf's default action.
    entry = f"{{ {ours}, default_action=accept }}"
    values = {"smtpd_milters": ", ".join(filter(None, [now["smtpd_milters"], entry]))}
    if "$smtpd_milters" in now["non_smtpd_milters"]:  # we do not score local mail
        own = now["non_smtpd_milters"].replace("$smtpd_milters", now["smtpd_milters"])
        values["non_smtpd_milters"] = own
    return values, warnings


def _delivery(
    now: dict[str, str],
    draft: str,
    folder: str,
    journal: Journal,
    settings: Settings,
    dovecot: Dovecot,
) -> tuple[dict[str, str], Plan]:
    """Plan how mail reaches Sieve. Returns the main.cf parameters, and the rest of the plan."""
    if has_virtual_users(draft):
        if (agent := now["virtual_transport"]).partition(":")[0] == "virtual":
            found = handover.of_virtual_users(draft, dovecot, settings.ignore_domain)
            return _handing(now, "transport_maps", folder, found)
    elif now["local_transport"].partition(":")[0] != "local":
        agent = now["local_transport"]
    elif not (agent := now["mailbox_transport"] or now["mailbox_command"]):
        return _handing(now, "mailbox_transport_maps", folder, handover.of_accounts(draft, dovecot))
    elif "procmail" in agent:
        rules = f"{folder}/spamfilter.procmailrc"
        own = _FOR_THE_USER.format(for_dovecot.program(dovecot, "filter")) if settings.sieve else ""
        files = {rules: own + _TO_SIEVE.format(dovecot.program("dovecot-lda"))}
        files[_PROCMAILRC] = f"INCLUDERC={rules}\n{journal.without_ours(_PROCMAILRC) or ''}"
        return {}, Plan(files, None, [])
    warning = f"mail is stored by {agent}; have that file what has `X-Spam: Yes` in Junk"
    return {}, Plan({}, None, [] if re.search("lmtp|dovecot", agent) else [warning])


def _handing(
    now: dict[str, str], maps: str, folder: str, found: Handover
) -> tuple[dict[str, str], Plan]:
    warnings = []
    if found.left or not found.keys:
        names = ", ".join(found.left[:10]) + ", ..." * bool(found.left[10:]) or "anyone"
        cause = "Dovecot is down, does not know them, or would not store their mail as Postfix does"
        warnings.append(f"spam is stamped but not filed for {names}: {cause}")
    if not found.keys:
        return {}, Plan({}, None, warnings)
    warnings.append("mailboxes go to Dovecot by name, so run this again when you add or remove one")
    table = f"{folder}/spamfilter-users"
    lines = "".join(f"{key} lmtp:unix:{LMTP}\n" for key in found.keys)
    lines += "".join(f"{key} virtual:\n" for key in found.extending)
    value = ", ".join(filter(None, [now[maps], f"texthash:{table}"]))
    return {maps: value}, Plan({table: lines}, found, warnings)
