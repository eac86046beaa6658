"""The recipe for tokens, with mutt's own script and gpg, where a systemd unit would run it."""

import http.server
import json
import os
import re
import subprocess
import threading
from pathlib import Path

import pytest

from tests.support.mail import recipe
from tests.support.programs import Dovecot, need
from tests.support.running import SPAMFILTER, run

SCRIPT = Path("/usr/share/doc/mutt/examples/mutt_oauth2.py")


class Issuer(http.server.BaseHTTPRequestHandler):
    """It gives tokens to the script, and confirms them to Dovecot."""

    def do_POST(self):
        asked = self.rfile.read(int(self.headers["Content-Length"]))
        tokens = {"access_token": "good", "refresh_token": "again", "expires_in": 3600}
        device = {"device_code": "a", "message": "Go on.", "interval": 0}
        is_known = b"device_code=a" in asked or b"refresh_token=again" in asked
        self.answer(200, tokens if is_known else device)

    def do_GET(self):
        self.answer(*((200, {"email": "sam"}) if "good" in self.path else (401, {})))

    def answer(self, status, value):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body := json.dumps(value).encode())))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def home(empty_store, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / ".config"))
    monkeypatch.delenv("SPAMFILTER_CONFIG", raising=False)
    return folder


def test_the_recipe_works_with_nothing_but_the_units_variables(home, empty_store):
    need("mutt")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as issuer:
        threading.Thread(target=issuer.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{issuer.server_port}/"
        (home / "script").write_text(re.sub(r"'https://[^']*'", repr(url), SCRIPT.read_text()))
        (home / "oauth").write_text(f"tokeninfo_url = {url}?t=\n")
        more = f"auth_mechanisms = xoauth2\npassdb {{\n driver = oauth2\n args = {home}/oauth\n}}\n"
        with Dovecot(more) as dovecot:
            login = f"--login sam --server 127.0.0.1:{dovecot.port} --ca {dovecot.ca}"
            changes = {
                str(SCRIPT): home / "script",
                "spamfilter init": f"{SPAMFILTER} init {login}",
            }
            steps = [recipe("docs/imap.md", "Tokens", x, changes) for x in ("chmod", "--authorize")]
            answers = b"microsoft\ndevicecode\nsam\n"
            said = run("-ec", "".join(steps), command=["sh"], stdin=answers).stdout
            assert b"Logged in" in said and b"will fail" not in said + run("doctor").stdout
            unit = (home / ".config/systemd/user/spamfilter.service").read_text()
            path = re.search("Environment=(PATH=.*)", unit)[1].replace("%h", str(home))
            bare = ["env", "-i", f"HOME={home}", path, SPAMFILTER]
            token = home / ".config/spamfilter/token"
            expired = {"access_token": "old", "access_token_expiration": "2020-01-01T00:00:00"}
            token.write_text(json.dumps(json.loads(token.read_text()) | expired))
            run("imap", "--once", "--data-dir", empty_store, command=bare, cwd="/")
            stale = ("--login", "sam", "--token-command", "echo stale")
            run("imap", "--once", *login.split(), *stale, status=78)
        issuer.shutdown()
    assert token.stat().st_mode & 0o777 == 0o600


def test_doctor_says_when_a_command_that_works_now_will_fail_in_a_unit(home, monkeypatch):
    (home / "tools").mkdir()
    (home / "tools/secret").write_text("#!/bin/sh\necho secret\n")
    (home / "tools/secret").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/tools{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("WORD", "secret")
    gpg = [need("gpg"), "--batch", "--quiet", "--pinentry-mode", "loopback"]

    def doctor(command, status=0):
        monkeypatch.setenv("SPAMFILTER_IMAP_PASSWORD_COMMAND", command)
        return run("doctor", status=status).stdout.decode()

    def encrypted(name, passphrase):
        """The agent is left holding the passphrase, as after a person has typed it."""
        unlocked = [*gpg, "--passphrase", passphrase]
        subprocess.run([*unlocked, "--quick-gen-key", name, "future-default"], check=True)
        subprocess.run([*gpg, "-er", name, "-o", home / name], input=b"secret", check=True)
        subprocess.run([*unlocked, "-d", home / name], check=True)
        return f"gpg --batch --quiet --decrypt ~/{name}"

    with Dovecot() as dovecot:
        settings = {"SERVER": f"127.0.0.1:{dovecot.port}", "USER": "sam", "CA": str(dovecot.ca)}
        for name, value in settings.items():
            monkeypatch.setenv(f"SPAMFILTER_IMAP_{name}", value)
        (home / ".gnupg").mkdir(0o700)
        (home / ".gnupg/gpg-agent.conf").write_text("s2k-count 65536\n")
        try:
            assert "will fail" not in doctor("~/tools/secret") + doctor(encrypted("open", ""))
            assert "gpg's agent" in doctor(encrypted("locked", "quince"))
        finally:
            subprocess.run(["gpgconf", "--kill", "gpg-agent"], check=True)
        assert "give whole paths" in doctor("echo $WORD")
        (wanted := home / ".config/systemd/user/default.target.wants").mkdir(parents=True)
        (wanted / "spamfilter.service").symlink_to("../spamfilter.service")
        assert "give whole paths" in doctor("secret", status=78)
