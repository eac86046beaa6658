"""Reading messages from a file, a folder, a maildir, an mbox or `-`, compressed or not."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from spamfilter.errors import InputError
from spamfilter.mail import decoding, headers, regexes
from spamfilter.mailboxes import compression
from spamfilter.mailboxes.names import use_of

MAX_UNPACKED = 128 << 20  # bytes in one message; an mbox may be any size
_BLOCK = 1 << 15
# A line in a body may start with "From " too. A separator has a time, or "-", and a header next.
_SEPARATOR = regexes.lazy(
    rb"\n(?=From (?:[^\n]{0,300}\d\d?:\d\d[^\n]{0,60}|\S* ?\r?)\n(?:>From .*\n)?[!-9;-~]+:)"
)
# git-format-patch(1) starts each patch so, with a fixed date, and people paste patches into mail.
_PATCH = regexes.lazy(rb"From \w+ Mon Sep 17 00:00:00 2001")
_MOZILLA_STATUS = regexes.lazy(rb"^X-Mozilla-Status: *([0-9a-f]{4})", re.I | re.M)
_TAKEOUT = regexes.lazy(rb"(?:\xef\xbb\xbf)?\s*From \d+@xxx ")
_GMAIL_LABELS = regexes.lazy(rb"^X-Gmail-Labels:(.*(?:\n[ \t].*)*)", re.I | re.M)
# How the names of bookkeeping files start.
NOT_MAIL = (*". dovecot courier maildirfolder maildirsize subscriptions Info.plist".split(),)


class Found(NamedTuple):
    file: str
    raw: bytes = b""
    arrival: float | None = None  # the mailbox's time, where it keeps one
    problem: str = ""
    number: int = 0  # its place in an mbox that has several
    is_in_mbox: bool = False

    @property
    def name(self) -> str:
        return f"{self.file}:{self.number}" if self.number else self.file

    @property
    def is_deleted(self) -> bool:
        """Whether a mail reader has deleted it, and keeps it only until it compacts the folder."""
        if not self.is_in_mbox:
            return "T" in flags_of(os.path.basename(self.file))
        head = self.raw[: headers.end_of(self.raw)]
        status = _MOZILLA_STATUS.search(head) if b"X-Mozilla-" in head else None
        return bool(status and int(status[1], 16) & 0x0008)


def files(paths: Iterable[str]) -> list[str]:
    """The files under `paths`. All paths are checked first, so a typing error changes nothing."""
    found: list[str] = []
    for path in paths:
        try:
            found += _files_in(path) if path != "-" and _is_folder(path) else [path]
        except OSError as error:
            raise _unreadable(error.filename or path, error) from None
    return found


def _unreadable(path: str, error: OSError) -> InputError:
    return InputError(f"cannot read {path}: {error.strerror}; check the path and its permissions")


def messages(path: str) -> Iterator[Found]:
    """Yield a file's messages. Errors are yielded too, so that other files are still read."""
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            in_maildir = path.rpartition("/")[0][-4:] in ("/cur", "/new", "cur", "new")
            arrival = os.fstat(file.fileno()).st_mtime if in_maildir else None
            stream = compression.unpacked(file)
            start = stream.read(_BLOCK)
            if not start and stream is not file:
                raise EOFError("nothing could be unpacked")
            if not in_maildir and start.lstrip(b"\xef\xbb\xbf\r\n").startswith(b"From "):
                if b"\n" not in start:  # the line ends of classic Mac OS
                    start = (start + stream.read(MAX_UNPACKED)).replace(b"\r", b"\n")
                yield from _mbox(path, start, stream)
            elif len(start) < _BLOCK:
                yield Found(path, start, arrival)
            else:
                yield Found(path, start + stream.read(MAX_UNPACKED - _BLOCK), arrival)
                while path == "-" and file.read(_BLOCK):  # drain the pipe, or its writer would fail
                    pass
    except compression.errors() as error:
        yield Found(path, problem=getattr(error, "strerror", None) or f"it is damaged ({error})")


def whole(path: str, already_read: bytes | None = None) -> bytes:
    """Read a file that is one message. It is never truncated, since it may be passed on."""
    raw = already_read
    if raw is None:
        try:
            with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
                raw = file.read()
        except OSError as error:
            raise _unreadable(path, error) from None
    unpacked = unpack(raw)
    if unpacked is not raw and len(unpacked) >= MAX_UNPACKED:
        raise InputError(f"{path} unpacks to over {MAX_UNPACKED >> 20} MiB; unpack it first")
    return unpacked


def unpack(raw: bytes) -> bytes:
    """One message, no longer compressed. Anything that will not unpack is returned as it is."""
    if not raw.startswith(compression.MAGICS):
        return raw
    try:
        return compression.unpacked(io.BufferedReader(io.BytesIO(raw))).read(MAX_UNPACKED)
    except compression.errors():
        return raw


def gmail_kind(found: Found) -> str | None:
    """One of "spam", "trash" and "ham", for a message in a Gmail Takeout mbox."""
    head = found.raw[: headers.end_of(found.raw)]
    labels = _GMAIL_LABELS.search(head) if _TAKEOUT.match(head) else None
    if labels is None:
        return None
    names = {
        x.strip(' "').casefold()
        for x in decoding.header_text(b" ".join(labels[1].split())).split(",")
    }
    if "spam" in (uses := {*map(use_of, names)}):
        return "spam"
    return "trash" if "trash" in uses or names & {"drafts", "chat"} else "ham"


def flags_of(name: str) -> str:
    """The flags in a maildir file's name."""
    return name.partition(":2,")[2]


def _is_folder(path: str) -> bool:
    return os.stat(path).st_mode & 0o170000 == 0o040000


def _files_in(folder: str) -> list[str]:
    """The message files in a folder. A maildir's subfolders, such as `.Junk`, are left out."""
    maildir = [p for name in ("cur", "new") if os.path.isdir(p := os.path.join(folder, name))]
    found: list[str] = []
    for place in maildir or [folder]:
        for entry in sorted(os.scandir(place), key=lambda entry: entry.name):
            if entry.name.startswith(NOT_MAIL):
                continue
            if entry.is_dir(follow_symlinks=False):
                found += [] if maildir else _files_in(entry.path)
            elif entry.is_file():
                found.append(entry.path)
    return found


def _mbox(path: str, start: bytes, stream: IO[bytes] | io.BufferedIOBase) -> Iterator[Found]:
    """Split an mbox. `mailbox.mbox` needs a plain file, and `From ` lines that are ASCII."""
    pending = bytearray(start)
    searched = number = 0
    is_of_patches = _PATCH.match(start)
    while True:
        if separator := _SEPARATOR.search(pending, searched):
            searched = separator.end()
            if is_of_patches or not _PATCH.match(pending, searched):
                number += 1
                yield Found(path, bytes(pending[:searched]), number=number, is_in_mbox=True)
                del pending[:searched]
                searched = 0
        elif more := stream.read(_BLOCK):
            del pending[MAX_UNPACKED:-_BLOCK]
            searched = max(len(pending) - 1_000, 0)
            pending += more
        else:
            yield Found(path, bytes(pending), number=number and number + 1, is_in_mbox=True)
            return
