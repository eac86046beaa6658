"""A whole mail server: Debian's systemd, Postfix and Dovecot, booted in a container.

Its files are this machine's under a layer that is thrown away, and its only network is its own
loopback. This checkout is installed in /opt, as pipx would have it.
"""

import ctypes
import os
import signal
import smtplib
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from imapclient import IMAPClient

from tests.support.mail import ROOT
from tests.support.programs import need, open_folder
from tests.support.running import children_of, eventually

DOMAIN, USERS = "example.org", ("ada", "bob", "eve", "kim", "sam")
_BOOT = """
mkdir layers root && mount -t tmpfs none layers && mkdir layers/upper layers/work
mount -t overlay overlay -o lowerdir=/,upperdir=layers/upper,workdir=layers/work root
rm -rf root/etc/systemd/system/*.wants root/etc/spamfilter root/var/lib/spamfilter
mount -t tmpfs none /run
exec systemd-nspawn --quiet --register=no --keep-unit --private-network --link-journal=no \\
    --resolv-conf=off --timezone=off --console=pipe --machine=mx --directory=root "$@" \\
    --boot -- --unit=basic.target
"""
_INSTALL = """
mkdir -p {venv}/bin {venv}/lib/{python}/site-packages
ln -s /opt/python/bin/{python} {venv}/bin/python
echo 'home = /opt/python/bin' > {venv}/pyvenv.cfg
printf '/opt/source\\n/opt/packages\\n' > {venv}/lib/{python}/site-packages/spamfilter.pth
printf '#!{venv}/bin/python\\nfrom spamfilter.cli import main\\nraise SystemExit(main())\\n' \\
    > /usr/local/bin/spamfilter
chmod +x /usr/local/bin/spamfilter
echo /opt/python/lib > /etc/ld.so.conf.d/python.conf && ldconfig -X
"""
_COMMON = f"""
echo {DOMAIN} > /etc/mailname
postconf -e myhostname=mx.{DOMAIN} myorigin=/etc/mailname smtpd_peername_lookup=no \\
    mailbox_command= smtp_dns_support_level=disabled local_header_rewrite_clients= \\
    smtpd_sasl_auth_enable=yes smtpd_sasl_type=dovecot smtpd_sasl_path=private/auth
# The system's resolver knows one domain, and asks nobody.
rm -f /etc/resolv.conf /etc/unbound/unbound.conf.d/* && echo nameserver 127.0.0.1 > /etc/resolv.conf
cat > /etc/unbound/unbound.conf <<E
server:
  local-zone: . static
  local-data: '{DOMAIN} TXT "v=spf1 ip4:192.0.2.25 -all"'
  local-data: '_dmarc.{DOMAIN} TXT "v=DMARC1; p=none"'
E
unbound
echo 'ssl = no' > /etc/dovecot/conf.d/10-ssl.conf
cat > /etc/dovecot/local.conf <<E
service auth {{
  unix_listener /var/spool/postfix/private/auth {{
    user = postfix
  }}
}}
E
"""
# Mailboxes that one account owns. Postfix stores the mail itself, unless LMTP is added.
VIRTUAL = f"""
useradd --create-home --home-dir /var/vmail --uid 5000 vmail
for name in {" ".join(USERS)}; do
    echo "$name@{DOMAIN} {DOMAIN}/$name/Maildir/" >> /etc/postfix/mailboxes
    echo "$name@{DOMAIN}:{{PLAIN}}secret::::::" >> /etc/dovecot/users
done
printf 'info@{DOMAIN} ada@{DOMAIN}\\nteam@{DOMAIN} ada, bob\\n' > /etc/postfix/virtual
postmap /etc/postfix/mailboxes /etc/postfix/virtual
chown root:postfix /etc/postfix/virtual* && chmod 640 /etc/postfix/virtual*
postconf -e mydestination=localhost virtual_mailbox_domains={DOMAIN} \\
    virtual_mailbox_maps=hash:/etc/postfix/mailboxes virtual_alias_maps=hash:/etc/postfix/virtual \\
    virtual_mailbox_base=/var/vmail virtual_uid_maps=static:5000 \\
    virtual_gid_maps=static:$(id -g vmail)
sed -i '/auth-system/d' /etc/dovecot/conf.d/10-auth.conf
cat >> /etc/dovecot/local.conf <<E
mail_location = maildir:~/Maildir
passdb {{
  driver = passwd-file
  args = /etc/dovecot/users
}}
userdb {{
  driver = passwd-file
  args = /etc/dovecot/users
  default_fields = uid=vmail gid=vmail home=/var/vmail/%d/%n
}}
E
"""
LMTP = """
postconf -e virtual_transport=lmtp:unix:private/dovecot-lmtp
cat >> /etc/dovecot/local.conf <<E
service lmtp {
  unix_listener /var/spool/postfix/private/dovecot-lmtp {
    user = postfix
  }
}
E
"""
# An account for each person.
ACCOUNTS = f"""
for name in {" ".join(USERS)}; do
    useradd --create-home --password "$(openssl passwd -5 secret)" $name && chmod 700 /home/$name
done
printf 'info: ada\\nteam: ada, bob\\n' >> /etc/aliases && newaliases
postconf -e mydestination={DOMAIN},localhost home_mailbox=Maildir/
echo 'mail_location = maildir:~/Maildir' >> /etc/dovecot/local.conf
"""


class Machine(ExitStack):
    def __init__(self, *set_up, starter=None):
        """`starter` takes the place of the shipped one."""
        super().__init__()
        for program in ("systemd-nspawn", "postfix", "dovecot", "unbound"):
            need(program, root=True)
        self._set_up, self._starter = set_up, starter

    def __enter__(self):
        try:
            self._boot()
            python = "python{}.{}".format(*sys.version_info)
            install = _INSTALL.format(venv="/opt/pipx/venvs/spamfilter", python=python)
            start = "systemctl start postfix@- dovecot"
            self.run("".join([install, _COMMON, *self._set_up, start]))
        except BaseException:
            self.close()
            raise
        self._inside = self.enter_context(ThreadPoolExecutor(1, initializer=self._join_network))
        return self

    def run(self, script, status=0):
        """As root's shell."""
        clean = ["env", "-i", "HOME=/root", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]
        command = ["nsenter", "--all", "--target", str(self._init), *clean, "sh", "-ec", script]
        done = subprocess.run(command, input="", capture_output=True, text=True, timeout=300)
        assert status in (None, done.returncode), (script, done.stdout, done.stderr)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def path(self, path):
        return Path(f"/proc/{self._init}/root{path}")

    def send(self, raw, to, sender="someone@example.com", login=None):
        with self._inside.submit(smtplib.SMTP, "127.0.0.1", 25, "client.example").result() as smtp:
            if login:
                smtp.login(login, "secret")
            smtp.sendmail(sender, [f"{name}@{DOMAIN}" for name in to], raw)

    def imap(self, login):
        client = self._inside.submit(IMAPClient, "127.0.0.1", ssl=False, timeout=60).result()
        self.callback(client.shutdown)
        client.login(login, "secret")
        return client

    def wait_for_delivery(self):
        queues = [self.path(f"/var/spool/postfix/{x}") for x in ("incoming", "active", "deferred")]
        eventually(lambda: not any(files for x in queues for *_, files in os.walk(x)))

    def _boot(self):
        packages = sysconfig.get_path("purelib")
        shared = {"python": sys.base_prefix, "packages": packages, "source": ROOT}
        shared |= (
            {"source/spamfilter/models/starter/shipped.bin": self._starter} if self._starter else {}
        )
        binds = [f"--bind-ro={path}:/opt/{name}" for name, path in shared.items()]
        own = f"machine-{os.urandom(4).hex()}"  # systemd gives it one name in every hierarchy
        groups = [self.enter_context(_control_group(f"{x}/{own}")) for x in _control_groups()]
        joining = "".join(f"echo $$ > {group}/cgroup.procs\n" for group in groups)
        command = ["unshare", "--mount", "sh", "-ec", joining + _BOOT, "sh", *binds]
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        boot = subprocess.Popen(command, cwd=self.enter_context(open_folder()), **quiet)
        self.callback(boot.wait)
        self.callback(boot.terminate)
        self._init = eventually(lambda: _systemd_under(boot))
        self.callback(boot.wait)
        self.callback(os.kill, self._init, signal.SIGKILL)
        eventually(lambda: not self.run("systemctl is-active basic.target", None).returncode)

    def _join_network(self):
        """Sockets that this thread makes are the machine's."""
        with open(f"/proc/{self._init}/ns/net") as network:
            assert ctypes.CDLL(None).setns(network.fileno(), 0) == 0


def _control_groups():
    """Ours, in the hierarchies where systemd keeps its units."""
    lines = (line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines())
    ours, top = {name: path for _, name, path in lines}, "/sys/fs/cgroup"
    if os.path.exists(f"{top}/cgroup.controllers"):
        return [top + ours[""]]
    places = {"name=systemd": f"{top}/systemd", "": f"{top}/unified"}
    return [path + ours[name] for name, path in places.items() if os.path.isdir(path)]


@contextmanager
def _control_group(group):
    """Two machines in one group would stop each other's units."""
    os.mkdir(group, 0o755)
    try:
        yield group
    finally:
        for path, *_ in os.walk(group, topdown=False):
            with suppress(OSError):
                os.rmdir(path)


def _systemd_under(boot):
    """Only once it runs is it certain that a command goes to the container's files."""
    assert boot.poll() is None, "the container did not boot"
    found = [pid for pid in children_of(boot.pid) if _name_of(pid) == "systemd\n"]
    return found and found[0]


def _name_of(pid):
    try:
        return Path(f"/proc/{pid}/comm").read_text()
    except OSError:
        return ""
