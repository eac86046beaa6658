"""`make run`: the real daemon, on loopback, with the sample mail and a scratch store."""

import email
import json
import re
import shlex
import smtplib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent / "sample_mail"
SPAMFILTER = str(Path(sys.executable).with_name("spamfilter"))
OWN_MAIL = """
To do the same with your own mail:

    {0} init

That finds your maildir, learns from it, and prints the lines to paste. Or step by step:

    {0} train --spam ~/Maildir/.Junk --ham ~/Maildir/.Archive
    {0} serve --listen 127.0.0.1:2525 --deliver ~/Maildir --spam ~/Maildir/.Junk

README.md says which page to read for Postfix, Dovecot, Exim, Procmail or IMAP."""


def send(port: int, path: Path, maildir: Path) -> Path:
    """Returns where the daemon put it."""
    before = set(maildir.glob("**/new/*"))
    with smtplib.SMTP("127.0.0.1", port, "demo.example") as client:
        raw = path.read_bytes().replace(b"\n", b"\r\n")
        client.sendmail("sender@example.org", ["sam@example.net"], raw)
    (stored,) = set(maildir.glob("**/new/*")) - before
    stamped = email.message_from_bytes(stored.read_bytes())
    folder = "Junk" if ".Junk" in stored.parts else "inbox"
    verdict = f"X-Spam: {stamped['X-Spam']:7} probability {stamped['X-Spam-Probability']}"
    print(f"   {path.name:22}{verdict}  -> {folder}")
    return stored


def spam_learned(common: list[str]) -> int:
    status = subprocess.check_output([SPAMFILTER, "status", "--json", *common])
    return int(json.loads(status)["messages"]["spam"])


def show(port: int, maildir: Path, common: list[str]) -> None:
    print("3. Sending it mail that it has not seen")
    stored = {path: send(port, path, maildir) for path in sorted(SAMPLES.glob("untaught/*"))}
    missed = SAMPLES / "untaught/spam-conference.eml"
    print(f"4. Moving {missed.name} to Junk, as you would in your mail reader")
    before, deadline = spam_learned(common), time.monotonic() + 20
    stored[missed].rename(maildir / ".Junk/cur" / stored[missed].name)
    while (after := spam_learned(common)) == before:
        if time.monotonic() > deadline:
            raise SystemExit("The move was not learned.")
    print(f"   Spam learned: {before} before the move, {after} after it")
    print("5. Sending the same message again")
    send(port, missed, maildir)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        maildir, config = Path(scratch, "Maildir"), Path(scratch, "config.toml")
        config.touch()
        common = ["--config", str(config), "--data-dir", f"{scratch}/store"]
        print("1. Training a scratch store on sample_mail\n   ", end="", flush=True)
        folders = ["--spam", f"{SAMPLES}/Spam", "--ham", f"{SAMPLES}/Ham"]
        subprocess.run([SPAMFILTER, "train", *folders, *common], check=True)
        serve = [SPAMFILTER, "serve", "--listen", "127.0.0.1:0", "--deliver", str(maildir)]
        serve += ["--spam", f"{maildir}/.Junk", *common]
        with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as daemon:
            try:
                line = daemon.stderr.readline() if daemon.stderr else ""
                ready = re.search(r"listen=127.0.0.1:(\d+)", line)
                if ready is None:
                    raise SystemExit(f"The daemon did not start: {line}")
                print(f"2. The daemon is listening on 127.0.0.1:{ready[1]}")
                show(int(ready[1]), maildir, common)
            finally:
                daemon.terminate()
                daemon.communicate()
    print(OWN_MAIL.format(shlex.quote(SPAMFILTER)))


if __name__ == "__main__":
    main()
