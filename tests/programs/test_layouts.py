"""`init --site --apply` on servers as people have laid them out, with Dovecot 2.3 and 2.4."""

import os
import subprocess
from contextlib import ExitStack
from typing import NamedTuple

import pytest
from imapclient import IMAPClient

from spamfilter import config
from spamfilter.setup.site import health
from tests.support.mail import HAM, crlf
from tests.support.programs import Dovecot, Postfix, give, need
from tests.support.running import SPAMFILTER, Daemon, eventually, free_port, run


class Layout(NamedTuple):
    dovecot: str = ""  # more settings. MAIL is the folder of all mail, and ETC is Postfix's.
    changes: dict[str, str] | None = None  # to the usual settings
    junk: str = "Junk"
    watched: str | None = ".Junk"  # where a user's Junk is, or None if Sieve must report moves
    postfix: str = ""
    script: str = ""  # Sam's own, in which `true` files mail in Archive
    noted: str = ""


PIPING = 'require ["vnd.dovecot.pipe", "fileinto"];\nif false { pipe "x"; }\nfileinto "Archive";\n'
WITH_SIEVE = {
    "2.3": "protocol lmtp {\n mail_plugins = sieve\n%s\n}\n",
    "2.4": "protocol lmtp {\n mail_plugins = sieve\n%s\n}\nsieve_script own {\n path = ~/sieve\n"
    " active_path = ~/.dovecot.sieve\n}\n",
}
MAY_PIPE = {
    "2.3": "plugin {\n sieve_plugins = sieve_extprograms\n sieve_extensions = +vnd.dovecot.pipe\n}",
    "2.4": "sieve_plugins = sieve_extprograms\nsieve_extensions {\n vnd.dovecot.pipe = yes\n}",
}
SLASHES = {"inbox = yes": "inbox = yes\n  separator = /"}
MBOX, MBOX_24 = {"mail_location = maildir:": "# "}, {"mail_driver = maildir\nmail_path = ": "# "}
OTHER_MILTER = "smtpd_milters = { inet:127.0.0.1:1, default_action=accept }\n"
LAYOUTS = {
    "2.3": {
        "a namespace with no name": Layout(
            changes={"namespace inbox {": "namespace {", "special_use = \\Junk": ""},
            postfix=f"{OTHER_MILTER}non_smtpd_milters = ${{smtpd_milters}}\n",
            noted="put these four lines in that block",
        ),
        "mbox that is found by itself, and scripts that pipe": Layout(
            WITH_SIEVE["2.3"] % MAY_PIPE["2.3"], MBOX, watched=None, script=PIPING
        ),
        "DIRNAME, with settings for single protocols": Layout(
            "mail_location = maildir:MAIL/%n:LAYOUT=fs:DIRNAME=Mails\n"
            "protocol lda {\n plugin {\n sieve_before = /nothing.sieve\n }\n}\n"
            "protocol imap {\n namespace inbox {\n mailbox Bad {\n special_use = \\Junk\n}\n}\n}\n",
            {"special_use = \\Junk": ""},
            "Other",
            "Bad/Mails",
            postfix="smtpd_milter_maps = cidr:${config_directory}/clients\n",
            noted="is not filtered unless their line has",
        ),
        "UTF-8 below the inbox, and LZ4": Layout(
            "mail_location = maildir:MAIL/%n:UTF-8\nmail_plugins = zlib\n"
            "plugin {\n zlib_save = lz4\n}\n",
            SLASHES,
            "INBOX/Müll",
            ".INBOX.Müll",
            "virtual_mailbox_maps = texthash:${config_directory}/mailboxes\n",
        ),
    },
    "2.4": {
        "mbox, and scripts that pipe": Layout(
            WITH_SIEVE["2.4"] % MAY_PIPE["2.4"],
            MBOX_24,
            watched=None,
            script=PIPING,
        ),
        "a directory name, with a prefix": Layout(
            "mailbox_list_layout = fs\nmailbox_directory_name = Mails\n",
            {
                "inbox = yes": "inbox = yes\n  prefix = INBOX/",
                "mailbox bad {": "mailbox bad {\n name = Spam",
            },
            "bad",
            "Spam/Mails",
            f"{OTHER_MILTER}ours = $(smtpd_milters)\nnon_smtpd_milters = $ours\n",
        ),
        "UTF-8 below the inbox, and LZ4": Layout(
            "mailbox_list_utf8 = yes\nmail_plugins = mail_compress\n"
            "mail_compress_write_method = lz4\n",
            SLASHES,
            "INBOX/Müll",
            ".INBOX.Müll",
        ),
    },
}


class Server(ExitStack):
    """Sam and Kim have had mail. Postfix stores it itself if it has a table of mailboxes."""

    def __init__(self, layout, folder, chroot, place):
        super().__init__()
        self._layout, self._chroot, self.config = layout, chroot, folder / "config.toml"
        self._flags = ["--config", self.config, "--units", folder, "--web", "", "--dns", "none"]
        self._flags += ["--milter", f"127.0.0.1:{free_port()}", "--sieve", f"unix:{place}/sieve"]
        need("spamc")

    def __enter__(self):
        layout = self._layout
        self.dovecot = dovecot = Dovecot("", layout.junk, self._chroot, layout.changes)
        self.conf = dovecot.root / "dovecot.conf"
        self.conf.write_text(
            self.conf.read_text() + layout.dovecot.replace("MAIL", str(dovecot.mail))
        )
        for name in ("sam", "kim"):
            home = give(dovecot.mail / f"{name}.home", "nobody")
            if layout.watched is None:
                (give(home / "mail", "nobody") / "inbox").touch()
                os.chown(home / "mail/inbox", home.stat().st_uid, home.stat().st_gid)
        if layout.script:
            (dovecot.mail / "sam.home/.dovecot.sieve").write_text(layout.script)
        main = f"virtual_transport = lmtp:unix:{dovecot.lmtp}\n"
        if "virtual_mailbox_maps" in layout.postfix:
            main = f"virtual_mailbox_base = {dovecot.mail}\n"
        self.postfix = Postfix(main + layout.postfix)
        self.etc = self.postfix.root / "etc"
        (self.etc / "clients").write_text("10.0.0.0/8 DISABLE\n")
        (self.etc / "mailboxes").write_text("sam@example.net sam/\nkim@example.net kim/\n")
        self.enter_context(self.postfix), self.enter_context(dovecot)
        for name in ("kim", "sam"):
            self.count("INBOX", name)
        return self

    @property
    def flags(self):
        return "--site", "--apply", "--postfix", self.etc, "--dovecot", self.conf, *self._flags

    def apply(self, status=0):
        done = run("init", *self.flags, status=status)
        return (done.stderr if status else done.stdout).decode()

    def files(self):
        paths = [*self.etc.iterdir(), self.conf, *self.conf.parent.glob("spamfilter/*")]
        return {path: path.read_bytes() for path in paths}

    def count(self, name, user="sam"):
        with IMAPClient("127.0.0.1", self.dovecot.plain_port, ssl=False) as client:
            client.login(user, "secret")
            return client.select_folder(name)[b"EXISTS"]

    def postconf(self, *arguments):
        return subprocess.check_output([need("postconf"), "-c", self.etc, *arguments], text=True)


@pytest.fixture
def server(empty_store, folder, chroot, place):
    with ExitStack() as stack:
        yield lambda layout: stack.enter_context(Server(layout, folder, chroot, place))


@pytest.mark.parametrize(
    ("chroot", "layout"),
    [
        pytest.param(version, layout, id=f"{version} {name}")
        for version, layouts in LAYOUTS.items()
        for name, layout in layouts.items()
    ],
    indirect=["chroot"],
)
def test_spam_is_filed_and_moves_are_learned_and_all_else_stays(server, serve, layout):
    server = server(layout)
    local_milters = server.postconf("-xh", "non_smtpd_milters")
    said = server.apply()
    assert layout.noted in said and "serve --config" in said
    assert server.postconf("-xh", "non_smtpd_milters") == local_milters
    watched = [f"{server.dovecot.mail}/{{user}}/{layout.watched}"] if layout.watched else []
    assert [*config.load({"config": server.config}).spam] == watched
    daemon = serve("--config", server.config)
    said = run("doctor", "--config", server.config, "--to", "Kim@example.net").stdout
    assert b"stamped for kim," in said and b"are learned" in said and b"own verdict" in said
    assert "skipped" not in daemon.log
    if layout.script:
        assert "needed no change" in server.apply()
        server.postfix.send(crlf(HAM))
        eventually(lambda: server.count("Archive") == 1)


# Each of these works until our own settings are added.
TRAPS = {
    "an inbox that only the user database names": (
        "2.3",
        Layout(
            changes={"namespace inbox {\n  inbox = yes": "namespace own {"}
            | {".home\n": ".home namespace/own/inbox=yes\n"}
        ),
        "Dovecot opens the inbox of kim (",
    ),
    "a list of milters that is used for more": (
        "2.4",
        Layout(postfix="smtpd_relay_restrictions = $smtpd_milters reject_unauth_destination\n"),
        "Postfix takes mail for ",
    ),
    "an extension that only one user has, in 2.4": (
        "2.4",
        Layout(
            WITH_SIEVE["2.4"] % "sieve_plugins = sieve_extprograms",
            {".home\n": ".home\nsieve_extensions/vnd.dovecot.pipe = yes\n"} | MBOX_24,
            watched=None,
            script=PIPING,
        ),
        "sam.home/.dovecot.sieve (require command",
    ),
    "a user's own list of plugins": (
        "2.3",
        Layout(changes={".home\n": ".home sieve_plugins=sieve_imapsieve\n"}),
        "file.sieve for kim (require command",
    ),
    "an extension that only one user has": (
        "2.3",
        Layout(
            "plugin {\n sieve_plugins = sieve_extprograms\n}\n",
            {".home\n": ".home sieve_extensions=+vnd.dovecot.pipe\n"} | MBOX,
            watched=None,
            script=PIPING,
        ),
        "sam.home/.dovecot.sieve (require command",
    ),
}


@pytest.mark.parametrize(
    ("chroot", "layout", "cause"), TRAPS.values(), ids=TRAPS, indirect=["chroot"]
)
def test_changes_that_break_what_worked_are_taken_back(server, layout, cause):
    server = server(layout)
    before = server.files()
    said = server.apply(status=78)
    assert cause in said and "are as they were" in said
    assert server.files() == before and not server.config.exists()
    server.postfix.send(crlf(HAM))
    eventually(lambda: server.count("INBOX") + server.count("Archive") == 1)


def test_what_cannot_be_added_to_is_refused_with_the_remedy(server):
    server = server(Layout("plugin {\n sieve_before2 = /dormant.sieve\n}\n"))
    before = server.files()
    assert "since no sieve_before is set" in server.apply(status=78)
    assert server.files() == before
    server.postconf("-e", "smtpd_milter_maps = static:DISABLE")
    assert "default_action=accept }` at the end" in server.apply(status=78)


def test_an_apply_that_is_interrupted_is_taken_back(server, folder):
    server = server(Layout())
    before = server.files()
    command = Daemon(folder / "log", *server.flags, command=(SPAMFILTER, "init"))
    eventually((server.conf.parent / "spamfilter/file.svbin").exists)
    assert command.stop() != 0
    assert server.files() == before and not server.config.exists()


@pytest.mark.parametrize(
    ("main", "host"),
    [
        ("inet_interfaces = all", "127.0.0.1"),
        ("inet_interfaces = loopback-only\ninet_protocols = ipv6", "::1"),
        ("inet_interfaces = [::1]", "::1"),
    ],
)
def test_postfix_is_asked_where_it_listens(folder, main, host):
    need("postconf")
    for name, text in {"main.cf": main, "master.cf": "smtp inet n - n - - smtpd"}.items():
        (folder / name).write_text(f"{text}\n"), os.utime(folder / name, (0, 0))
    assert health.smtp_address(str(folder))[:2] == (host, 25)
