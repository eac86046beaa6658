"""Debian's mail programs and PostgreSQL, each started in a folder of its own, on loopback."""

import glob
import os
import pwd
import re
import shutil
import smtplib
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.running import eventually, free_port, is_listening


def need(program, *, root=False):
    places = [os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]
    path = shutil.which(program, path=os.pathsep.join(places))
    if path is None:
        pytest.skip(f"{program} is not installed")
    if root and os.geteuid() != 0:
        pytest.skip(f"this use of {program} needs root")
    return path


@contextmanager
def open_folder(within=None):
    with tempfile.TemporaryDirectory(prefix="sf", dir=within) as name:
        os.chmod(name, 0o755)
        yield Path(name)


def give(path, user):
    path.mkdir(exist_ok=True)
    shutil.chown(path, user, pwd.getpwnam(user).pw_gid)
    return path


POSTFIX_MAIN = """
compatibility_level = 3.6
queue_directory = {root}/queue
data_directory = {root}/data
maillog_file = {root}/log
maillog_file_prefixes = {root}
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
myhostname = mx.example.net
mydestination =
alias_maps =
smtp_dns_support_level = disabled
smtpd_peername_lookup = no
local_header_rewrite_clients =
default_transport = error:these tests send nothing out
relay_transport = error:these tests send nothing out
virtual_mailbox_domains = example.net
smtp_line_length_limit = 0
"""
POSTFIX_SERVICES = """
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
smtp unix - - n - - smtp
lmtp unix - - n - - lmtp
error unix - - n - - error
retry unix - - n - - error
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""


class Postfix(ExitStack):
    def __init__(self, main, master=""):
        """`master` may have a public `smtp inet` entry of its own."""
        super().__init__()
        self.command = need("postfix", root=True)
        self.root, self.port = self.enter_context(open_folder()), free_port()
        (self.root / "queue").mkdir()
        give(self.root / "data", "postfix")
        (self.root / "etc").mkdir()
        master = master if "smtp inet" in master else f"smtp inet n - n - - smtpd\n{master}"
        master = master.replace("smtp inet", f"127.0.0.1:{self.port} inet") + POSTFIX_SERVICES
        # Postfix warns of each setting that is given twice, and its logger can block on that.
        given = re.findall(r"^(\w+) *=", main, re.M)
        usual = POSTFIX_MAIN.format(root=self.root).splitlines(keepends=True)
        for name, text in (
            ("main", "".join(x for x in usual if x.partition(" ")[0] not in given) + main),
            ("master", master),
        ):
            (self.root / f"etc/{name}.cf").write_text(text)
            os.utime(self.root / f"etc/{name}.cf", (0, 0))  # Postfix waits for a new file to settle

    def __enter__(self):
        control = [self.command, "-c", self.root / "etc"]
        self.callback(subprocess.run, [*control, "stop"], capture_output=True)
        started = subprocess.run([*control, "start"], capture_output=True)
        assert started.returncode == 0, self.log
        return self

    @property
    def log(self):
        return (self.root / "log").read_text(errors="replace")

    def smtp(self):
        return smtplib.SMTP("127.0.0.1", self.port, "client.example", timeout=60)

    def send(self, raw, to=("sam@example.net",), **options):
        with self.smtp() as client:
            return client.sendmail("ada@example.org", list(to), raw, **options)


DOVECOT = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
listen = 127.0.0.1
protocols = imap lmtp
ssl_cert = <{root}/server.pem
ssl_key = <{root}/server.pem
auth_mechanisms = plain login
auth_failure_delay = 0
mail_location = maildir:{root}/mail/%n
passdb {{
  driver = passwd-file
  args = username_format=%n {root}/users
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={root}/mail/%n.home
}}
namespace inbox {{
  inbox = yes
  mailbox {junk} {{
    auto = create
    special_use = \\Junk
  }}
  mailbox Archive {{
    auto = create
  }}
  mailbox Trash {{
    auto = create
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {plain_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
service anvil {{
  chroot =
}}
service auth {{
  unix_listener auth-postfix {{
    mode = 0666
  }}
}}
"""
# What version 2.4 names otherwise.
_IN_24 = {
    "base_dir": "dovecot_config_version = 2.4.0\ndovecot_storage_version = 2.4.0\nbase_dir",
    "ssl_cert = <": "ssl_server_cert_file = ",
    "ssl_key = <": "ssl_server_key_file = ",
    "mail_location = maildir:": "mail_driver = maildir\nmail_path = ",
    "passdb {\n  driver = passwd-file": "auth_username_format = %n\npassdb passwd-file {",
    "args = username_format=%n": "passwd_file_path =",
    "userdb {\n  driver = static": "userdb static {",
    "args = uid=nobody gid=nogroup home=": "fields {\nuid = nobody\ngid = nogroup\nhome = ",
    ".home\n": ".home\n}\n",
    "%n": "%{user | username | lower}",
}


def debian_13():
    """A chroot with Dovecot 2.4, as .ci/run makes. Its own path leads to its root within it."""
    if not (root := os.environ.get("DEBIAN_13")):
        pytest.skip("DEBIAN_13 names no chroot with Dovecot 2.4")
    link = Path(root + root)
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to("/")
    return root


class Dovecot(ExitStack):
    """It has the users sam and kim, whose password is `secret`."""

    def __init__(self, more="", junk="Junk", chroot=None, changes=None):
        """`changes` are replacements in the usual settings, once those are in 2.4's words."""
        import trustme

        super().__init__()
        self.command = [need("dovecot", root=True)]
        if chroot:
            self.command = [need("chroot"), chroot, "dovecot"]
        self.root = self.enter_context(open_folder(chroot and f"{chroot}/tmp"))
        self.port, self.plain_port, self.lmtp = free_port(), free_port(), self.root / "run/lmtp"
        self.mail, self.ca = give(self.root / "mail", "nobody"), self.root / "ca.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca)
        certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
        certificate.write_to_path(self.root / "server.pem")
        (self.root / "users").write_text("sam:{PLAIN}secret\nkim:{PLAIN}secret\n")
        settings = DOVECOT.format(junk=junk, **vars(self))
        for old, new in _IN_24.items() if chroot else ():
            settings = settings.replace(old, new)
        for old, new in (changes or {}).items():
            assert old in settings
            settings = settings.replace(old, new)
        (self.root / "dovecot.conf").write_text(settings + more)

    def __enter__(self):
        process = subprocess.Popen([*self.command, "-F", "-c", self.root / "dovecot.conf"])
        self.callback(process.wait)
        self.callback(process.terminate)
        eventually(lambda: is_listening(self.plain_port))
        return self

    def client(self, user="sam"):
        from imapclient import IMAPClient

        client = IMAPClient("127.0.0.1", self.plain_port, ssl=False, timeout=60)
        client.login(user, "secret")
        return self.enter_context(client)

    def admin(self, *arguments):
        command = [need("doveadm"), "-c", self.root / "dovecot.conf", *arguments]
        subprocess.run(command, check=True, capture_output=True)


class Postgresql(ExitStack):
    PASSWORD = "quince-paste"

    def __init__(self):
        super().__init__()
        self._bin = Path(need("initdb")).resolve().parent
        self._user = {"user": "postgres"} if os.geteuid() == 0 else {}
        self._root, self._port = self.enter_context(open_folder()), free_port()
        if self._user:
            give(self._root, "postgres")
        (self._root / "password").write_text(self.PASSWORD)
        self.url = f"postgresql://mail:{self.PASSWORD}@127.0.0.1:{self._port}/postgres"

    def __enter__(self):
        self._run("initdb", "-N", "-U", "mail", "-A", "scram-sha-256", "--pwfile", "password")
        self.start()
        self.callback(self._run, "pg_ctl", "stop", "-m", "immediate", check=False)
        return self

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -F"
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "fast")

    def _run(self, program, *arguments, check=True):
        command = [self._bin / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._root, check=check, capture_output=True, **self._user)
