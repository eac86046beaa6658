import bz2
import gzip
import lzma

import lz4.block
import pytest
import zstandard

from spamfilter.errors import InputError
from spamfilter.mailboxes import finding, reading
from tests.support.mail import HAM, crlf, maildir, note
from tests.support.running import counts, run


def as_dovecot_with_lz4(raw):
    parts = (raw[start : start + 100] for start in range(0, len(raw), 100))
    blocks = (lz4.block.compress(part, store_size=False) for part in parts)
    return b"Dovecot-LZ4\r*\x9b\xc5\0\0\0d" + b"".join(len(x).to_bytes(4) + x for x in blocks)


PACKERS = [bytes, gzip.compress, bz2.compress, lzma.compress, zstandard.compress]
PACKERS.append(as_dovecot_with_lz4)


def mbox(*messages):
    return b"".join(
        "From zoë@example.org Mon Mar  2 08:00:00 2026\n".encode() + m + b"\n" for m in messages
    )


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_files_need_no_suffix(tmp_path, pack):
    (tmp_path / "a").write_bytes(pack(HAM))
    assert [found.raw for found in reading.messages(str(tmp_path / "a"))] == [HAM]


@pytest.mark.parametrize("pack", PACKERS[1:])
def test_a_damaged_archive_is_a_problem_and_not_a_crash(tmp_path, pack):
    (tmp_path / "a").write_bytes(pack(HAM)[:24] + b"garbage" * 50)
    (found,) = reading.messages(str(tmp_path / "a"))
    assert found.problem


@pytest.mark.parametrize("save", [bytes, crlf, gzip.compress, lambda x: x.replace(b"\n", b"\r")])
def test_an_mbox_is_split_at_its_separators_alone_and_shows_deleted_mail(tmp_path, save):
    kept = [note(f"Number {n}.\n\nFrom here on, text.\n" + "x" * 97 * n) for n in range(100)]
    deleted = note(headers="X-Mozilla-Status: 0009\n")
    (tmp_path / "a").write_bytes(save(mbox(*kept[:50], deleted, *kept[50:])))
    found = [*reading.messages(str(tmp_path / "a"))]
    assert [x.raw.replace(b"\r", b"") for x in found if not x.is_deleted] == [*map(mbox, kept)]
    assert [x.number for x in found if x.is_deleted] == [51]


def test_unpacking_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_UNPACKED", 100_000)
    (tmp_path / "a").write_bytes(gzip.compress(note("x" * 1_000_000)))
    assert [len(found.raw) for found in reading.messages(str(tmp_path / "a"))] == [100_000]
    with pytest.raises(InputError, match="unpack it first"):
        reading.whole(str(tmp_path / "a"))


def test_a_maildir_gives_its_mail_and_nothing_else(empty_store, folder):
    box = maildir(folder / "box")
    maildir(box / ".Junk")
    others = ["tmp/b", "cur/c:2,ST", ".Junk/cur/d", "dovecot.index.cache", "dovecot-uidlist"]
    for name in ["cur/a,S=9:2,S", "new/\udce9", *others]:
        (box / name).write_bytes(note(ascii(name)))
    (box / "cur/outlook.msg").write_bytes(b"\xd0\xcf\x11\xe0")
    assert b"outlook.msg: not a mail message" in run("train", "--ham", box).stderr
    assert counts() == {"spam": 0, "ham": 2}


def test_folders_are_found_where_dovecot_gives_each_a_directory_of_its_own(tmp_path):
    inbox, junk, old = (str(maildir(tmp_path / x / "Mails")) for x in ("INBOX", "Junk", "Old"))
    assert finding.find(inbox) == finding.find(str(tmp_path)) == (inbox, [junk], [], [])
    assert finding.other_folders(junk) == [inbox, old]
