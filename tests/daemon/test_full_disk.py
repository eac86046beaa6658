"""A real disk that fills up."""

import json
import smtplib
import subprocess
from contextlib import suppress

import pytest

from tests.support.mail import HAM, crlf, note, stored_in
from tests.support.programs import need
from tests.support.running import eventually, run

PEOPLE = [f"{name}@example.net" for name in ("ada", "bob", "eve", "kim", "sam")]


@pytest.fixture
def disk(folder):
    mount = need("mount", root=True)
    (path := folder / "disk").mkdir()
    subprocess.run([mount, "-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs", path], check=True)
    yield path
    subprocess.run(["umount", "--lazy", path], check=True)


def fill(disk, room=0):
    (disk / "room").write_bytes(b"x" * room)
    with suppress(OSError):
        (disk / "filler").write_bytes(b"x" * (4 << 20))
    (disk / "room").unlink()
    return disk / "filler"


def test_a_daemon_that_starts_on_a_full_disk_is_found_once_there_is_room(disk, serve):
    store, filler = ("--data-dir", disk), fill(disk)
    daemon = serve("--spamd", "127.0.0.1:0", *store)
    assert b"No space left on device; free" in run("doctor", *store, status=78).stdout
    filler.unlink()
    found = eventually(lambda: json.loads(run("status", "--json", *store).stdout)["daemon"])
    assert found["pid"] == daemon.process.pid
    eventually((disk / "check.sock").exists)
    assert b"can read and write" in run("doctor", *store).stdout


def test_smtp_stores_a_copy_for_everyone_or_for_nobody(store, disk, serve):
    daemon = serve("--listen", "127.0.0.1:0", "--deliver", disk / "{user}")
    raw, filler = crlf(note("a line of text\n" * 6_000)), fill(disk, room=220_000)
    with pytest.raises(smtplib.SMTPDataError, match="451"):
        daemon.send(raw, PEOPLE)
    assert [path for path in disk.rglob("*") if path.is_file()] == [filler]
    filler.unlink()
    daemon.send(raw, PEOPLE)
    assert [len(stored_in(path)) for path in disk.iterdir()] == [1] * 5


def test_lmtp_withholds_only_the_copies_that_a_retry_would_repeat(store, folder, serve):
    need("postconf")
    (folder / "main.cf").write_text(
        "virtual_mailbox_domains = example.net\nalias_maps =\n"
        "virtual_alias_maps = inline:{ { team@example.net = ada@example.net, bob@example.net } }\n"
    )
    (mail := folder / "mail").mkdir()
    (mail / "bob").write_text("This is in the way.")
    daemon = serve("--lmtp", "127.0.0.1:0", "--deliver", mail / "{user}", "--postfix", folder)
    to = b"".join(b"RCPT TO:<%s@example.net>\r\n" % name for name in (b"ada", b"kim", b"team"))
    dialogue = b"LHLO a\r\nMAIL FROM:<>\r\n%sDATA\r\n%s.\r\nQUIT\r\n" % (to, crlf(HAM))
    replies = daemon.talk(dialogue, "lmtp").splitlines()
    assert [reply[:3] for reply in replies[-4:-1]] == [b"451", b"250", b"451"]
    assert [len(stored_in(mail / name)) for name in ("ada", "kim")] == [0, 1]
