"""Asking Postfix and Dovecot what works, so that a change which breaks any of it can be found.

No mail is sent, and none of the users' scripts is run or saved.
"""

import os
import pwd
import re
import smtplib
import tempfile
from collections.abc import Sequence
from contextlib import closing
from subprocess import CompletedProcess

from spamfilter.config import postfix
from spamfilter.config.addresses import Address, is_loopback
from spamfilter.setup.site import mail_location
from spamfilter.setup.site.doveconf import DELIVERY
from spamfilter.setup.site.dovecot import Dovecot
from spamfilter.system import programs

Findings = dict[str, str]  # by what was tried, why it failed, or "" if it worked
_MOST_MAILBOXES, _MOST_RECIPIENTS = 30, 5
_GLOBAL = "sieve_global_extensions"
_PATIENCE = 4  # seconds


def of_settings(dovecot: Dovecot, people: list[str]) -> Findings:
    """What Dovecot's programs make of its files. The server need not have read them yet."""
    found = {"Dovecot's IMAP opens a new mailbox": _opening_anew(dovecot)}
    for user in _spread(people, _MOST_MAILBOXES):
        done = dovecot.tried("doveadm", "mailbox", "status", "-u", user, "messages", "INBOX")
        found[f"Dovecot opens the inbox of {user}"] = _trouble(done)
    for user in people:
        if script := _active_script(dovecot, user):
            found |= of_script(dovecot, script, user)
    return found


def of_script(dovecot: Dovecot, path: str, user: str, *, is_global: bool = False) -> Findings:
    """Compile a script as each of the delivery agents would for this user, or for none.

    Left to itself `sievec` reads no agent's own settings, and takes any script for a global one.
    """
    found, fields = {}, dovecot.fields(user) if user else {}
    own = {name.partition("/")[0] for name in fields}  # the user database overrides these
    whose = f" for {user}" if user and is_global else ""
    for agent in DELIVERY:
        settings = (
            x for x in dovecot.of_sieve(agent) if x.value and own.isdisjoint([x.name, *x.within])
        )
        flags = [f"-o{'/'.join([*x.within, x.name])}={x.value}" for x in settings]
        flags += ["-u", user] if user else []
        if not is_global:
            listed = fields.get(_GLOBAL, " ".join(dovecot.sieve_list(_GLOBAL, agent))).split()
            barred = [f"-{name.lstrip('+')}" for name in listed if not name.startswith("-")]
            flags += ["-x", " ".join(barred)] if barred else []
        done = dovecot.tried("sievec", *flags, "-d", path, "-")
        found[f"Dovecot's {agent.upper()} compiles {path}{whose}"] = _trouble(done)
    return found


def of_dovecot(dovecot: Dovecot, people: list[str]) -> Findings:
    socket = f"{dovecot.run('doveconf', '-h', 'base_dir').strip()}/lmtp"
    running = {"Dovecot runs": _trouble(dovecot.tried("doveadm", "who"))}
    return running | of_lmtp(socket, _spread(people, _MOST_RECIPIENTS))


def of_lmtp(socket: str, addresses: list[str]) -> Findings:
    return _taking("Dovecot's LMTP", smtplib.LMTP, Address(socket), addresses)


def of_postfix(folder: str, people: list[str]) -> Findings:
    """Whom it refuses is its own affair, but it should not begin to put them off."""
    lists = postfix.settings_in(folder, "virtual_mailbox_domains", "mydestination").values()
    domain = next((x for x in postfix.words(" ".join(lists)) if not {*x} & {*":/"}), "localhost")
    names = ["postmaster", *_spread(people, _MOST_RECIPIENTS)]
    addresses = [name if "@" in name else f"{name}@{domain}" for name in names]
    found = _taking("Postfix", smtplib.SMTP, smtp_address(folder), addresses)
    return found | {"Postfix takes mail": next((x for x in found.values() if x[:1] == "4"), "")}


def smtp_address(folder: str) -> Address:
    """The address of Postfix's port 25, or else of its first TCP service."""
    lines = programs.output("postconf", "-c", folder, "-M").splitlines() if folder else []
    services = [x[0] for x in map(str.split, lines) if x[1] == "inet" and x[7] != "dnsblog"]
    pairs = [name.removesuffix("smtp").rpartition(":") for name in services]
    found = [
        Address(host.strip("[]") or _interface(folder), int(port or 25))
        for host, _, port in pairs
        if port.isdecimal() or not port
    ]
    return min(found, key=lambda address: address.port != 25, default=Address("127.0.0.1", 25))


def _interface(folder: str) -> str:
    """Where a service listens that names no host. Loopback is best, since Postfix trusts it."""
    listed, families = postfix.settings_in(folder, "inet_interfaces", "inet_protocols").values()
    hosts = [host.strip("[]") for host in postfix.words(listed)]
    if not hosts or {"all", "loopback-only"} & {*hosts}:
        return "::1" if families.strip() == "ipv6" else "127.0.0.1"
    return max(hosts, key=is_loopback)


def _taking(name: str, kind: type[smtplib.SMTP], at: Address, addresses: list[str]) -> Findings:
    """Go as far as RCPT for each address. A server that only greets is a finding too."""
    steps = [f"{name} answers", *(f"{name} takes mail for {address}" for address in addresses)]
    troubles = []
    try:
        with closing(kind(at.host, at.port, "localhost", timeout=_PATIENCE)) as client:
            client.command_encoding = "utf-8"
            troubles.append(_refusal(*client.ehlo()))
            for address in addresses:
                client.rset()
                refusal = _refusal(*client.mail(""))
                troubles.append(refusal or _refusal(*client.docmd("RCPT", f"TO:<{address}>")))
            client.quit()
    except (OSError, UnicodeError) as error:
        troubles += [f"no answer ({error}); its log may say why"] * len(steps)
    return dict(zip(steps, troubles, strict=False))


def _refusal(code: int, text: bytes) -> str:
    return "" if code == 250 else f"{code} {text.decode(errors='replace')}"


def _opening_anew(dovecot: Dovecot) -> str:
    """This needs no user, and leaves no login in anyone's record."""
    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as home:
        if os.geteuid() == 0:
            os.chown(home, nobody.pw_uid, nobody.pw_gid)
        owner = os.stat(home)
        values = [f"mail_uid={owner.st_uid}", f"mail_gid={owner.st_gid}", f"mail_home={home}"]
        values += ["first_valid_uid=1", "last_valid_uid=0", "first_valid_gid=1", "last_valid_gid=0"]
        if dovecot.is_24:
            values += ["mail_driver=maildir", f"mail_path={home}/mail", "mail_inbox_path="]
        else:
            values += [f"mail_location=maildir:{home}/mail"]
        command = ["USER=nobody", f"HOME={home}", dovecot.program("imap"), "-k"]
        command += ["-c", dovecot.config, *(f"-o{value}" for value in values)]
        done = programs.run("env", *command, given="a EXAMINE INBOX\r\nb LOGOUT\r\n")
    return "" if "\na OK" in done.stdout else _first_error(done)


def _active_script(dovecot: Dovecot, user: str) -> str | None:
    fields = dovecot.fields(user)
    if dovecot.is_24:
        paths = [x.value for x in dovecot.settings if x.name == "active_path"]
        paths = [value for name, value in fields.items() if name.endswith("active_path")] + paths
    else:  # such as file:~/sieve;active=~/.dovecot.sieve
        location = fields.get("sieve") or dovecot.anywhere("sieve")
        paths = re.findall(r"active=([^;]+)", location) + re.findall(
            r"^(?:file:)?([^;]+)", location
        )
    local, _, domain = user.partition("@")
    for path in [*paths, "~/.dovecot.sieve"]:
        path = mail_location.pattern(path, fields.get("home", "")).replace("{domain}", domain)
        for found in (path.replace("{user}", name) for name in (local, user)):
            if os.path.isfile(found):
                return found
    return None


def _spread(names: Sequence[str], most: int) -> list[str]:
    return [*names[:: len(names) // most + 1]]


def _trouble(done: CompletedProcess[str]) -> str:
    return _first_error(done) if done.returncode else ""


def _first_error(done: CompletedProcess[str]) -> str:
    """Dovecot's later lines only say that it gave up."""
    errors = re.findall(r"(?:[Ee]rror|Fatal): (.*)", done.stderr)
    return str(errors[0]).rstrip(".") if errors else programs.complaint(done)
