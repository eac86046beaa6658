"""The changes to Postfix: the milter, and a way for each message to reach Dovecot's Sieve."""

import os
import pwd
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from spamfilter import postfix, programs
from spamfilter.addresses import Address
from spamfilter.server.changes import Journal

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
_PEOPLE = range(1_000, 60_000)  # the user ids of accounts that are not the system's
_READ = """smtpd_milters non_smtpd_milters mailbox_transport_maps virtual_transport local_transport
    mailbox_transport mailbox_command""".split()


class Plan(NamedTuple):
    files: dict[str, str]
    hands_over: bool  # Postfix has stored the mail itself, and is to give it to Dovecot
    warnings: list[str]


def has_virtual_users(folder: str) -> bool:
    return any(postfix.settings_in(folder, "virtual_mailbox_domains").values())


def mailboxes(folder: str) -> list[str]:
    """The addresses that it stores mail for, as far as its tables can be listed."""
    if not has_virtual_users(folder):
        return [f"{x.pw_name}@localhost" for x in pwd.getpwall() if x.pw_uid in _PEOPLE]
    (maps,) = postfix.settings_in(folder, "virtual_mailbox_maps").values()
    listed = (programs.run("postmap", "-c", folder, "-s", x).stdout for x in postfix.words(maps))
    keys = (line.partition("\t")[0] for lines in listed for line in lines.splitlines())
    return ["anyone-at-all" * key.startswith("@") + key for key in keys if "@" in key]


def plan(folder: str, journal: Journal, milter: str, lda: str | None) -> Plan:
    """`lda` is Dovecot's delivery program, or None if there is no Dovecot."""
    with tempfile.TemporaryDirectory() as draft:
        main = Path(draft, "main.cf")
        main.write_bytes(os.fsencode(journal.without_ours(f"{folder}/main.cf") or ""))
        os.utime(main, (0, 0))  # Postfix waits for a new file to settle
        shutil.copy2(f"{folder}/master.cf", draft)
        now = postfix.settings_in(draft, *_READ, expanded=False)
        values, warnings = _milter(now, milter, folder) if milter else ({}, [])
        more, files, warning = _delivery(now, folder, journal, lda) if lda else ({}, {}, "")
        for setting in map(" = ".join, (values | more).items()):  # at once, their order would vary
            programs.output("postconf", "-c", draft, "-e", setting)
            os.utime(main, (0, 0))
        files[f"{folder}/main.cf"] = os.fsdecode(main.read_bytes())
    return Plan(files, bool(more), [*warnings, *filter(None, [warning])])


def _milter(now: dict[str, str], setting: str, folder: str) -> tuple[dict[str, str], list[str]]:
    address = Address.parse(setting)
    ours = str(address) if address.path else f"inet:{address}"
    services = programs.output("postconf", "-c", folder, "-P").splitlines()
    warnings = [
        f"master.cf has {line}, so add {ours} there if mail from outside comes that way"
        for line in services
        if re.match(r"(\S*:)?(smtp|25|smtpd)/\w+/smtpd_milters =", line) and ours not in line
        if "$smtpd_milters" not in line
    ]
    if any(name in now["smtpd_milters"] for name in (ours, f"localhost:{address.port}")):
        return {}, warnings
    # It goes last, to see what the others found. Theirs is the default action that main.cf names.
    entry = f"{{ {ours}, default_action=accept }}"
    values = {"smtpd_milters": ", ".join(filter(None, [now["smtpd_milters"], entry]))}
    if "$smtpd_milters" in now["non_smtpd_milters"]:  # mail from this machine is not judged
        own = now["non_smtpd_milters"].replace("$smtpd_milters", now["smtpd_milters"])
        values["non_smtpd_milters"] = own
    return values, warnings


def _delivery(
    now: dict[str, str], folder: str, journal: Journal, lda: str
) -> tuple[dict[str, str], dict[str, str], str]:
    """The parameters, other files, and a warning."""
    if has_virtual_users(folder):
        agent = now["virtual_transport"]
        if agent.partition(":")[0] == "virtual":
            return {"virtual_transport": f"lmtp:unix:{LMTP}"}, {}, ""
    elif now["local_transport"].partition(":")[0] != "local":
        agent = now["local_transport"]
    elif not (agent := now["mailbox_transport"] or now["mailbox_command"]):
        table = f"{folder}/spamfilter-users"
        system = {"spamfilter", *(x.pw_name for x in pwd.getpwall() if x.pw_uid not in _PEOPLE)}
        names = "|".join(map(re.escape, sorted(system)))
        text = f"# Dovecot takes no mail for these.\n!/^({names})$/ lmtp:unix:{LMTP}\n"
        maps = ", ".join(filter(None, [now["mailbox_transport_maps"], f"regexp:{table}"]))
        return {"mailbox_transport_maps": maps}, {table: text}, ""
    elif "procmail" in agent:
        rules = f"{folder}/spamfilter.procmailrc"
        main = f"INCLUDERC={rules}\n{journal.without_ours(_PROCMAILRC) or ''}"
        return {}, {rules: _TO_SIEVE.format(lda), _PROCMAILRC: main}, ""
    if re.search("lmtp|dovecot", agent):
        return {}, {}, ""
    return {}, {}, f"mail is stored by {agent}; have that file what has `X-Spam: Yes` in Junk"
