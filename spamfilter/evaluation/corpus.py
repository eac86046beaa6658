"""Labelled messages in order of arrival, from a TREC index or from folders."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spamfilter.engine import Engine, Purpose, in_order_of_arrival
from spamfilter.engine.wording import counted
from spamfilter.errors import InputError
from spamfilter.evaluation.labels import Labels
from spamfilter.mail.peers import PeerMark
from spamfilter.mailboxes import labelling, reading
from spamfilter.mailboxes.folders import INBOX, SENT
from spamfilter.sorting.patterns import Maildirs
from spamfilter.system.terminal import complain
from spamfilter.verdict import Envelope


class Heading(NamedTuple):
    """What a message's headers say, including each filter's verdict."""

    sender: str = ""
    subject: str = ""
    marks: Sequence[PeerMark] = ()
    verdict: str = ""  # ours, if a trial stamped it


class Sample(NamedTuple):
    name: str
    label: str
    source: str | bytes  # a path, or the message itself where it has no file of its own
    heading: Heading = Heading()

    def read(self) -> bytes:
        return reading.whole(self.source) if isinstance(self.source, str) else self.source


def from_index(index: str) -> list[Sample]:
    samples = []
    text = os.fsdecode(reading.whole(index)).removeprefix("\ufeff")
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.strip().split(None, 1)):
            continue
        if len(words) != 2 or words[0].lower() not in ("spam", "ham"):
            raise InputError(f"{index}, line {number}: expected `spam PATH` or `ham PATH`")
        path = os.path.join(os.path.dirname(index), words[1])
        if not os.path.isfile(path):
            raise InputError(f"{index}, line {number}: there is no file {path}; mend the index")
        samples.append(Sample(words[1], words[0].lower(), path))
    return samples


def watched(engine: Engine) -> dict[str, list[str]]:
    """The owner's folders in the settings, as `from_folders` takes them."""
    found: dict[str, list[str]] = {}
    for folder in Maildirs(engine).current():
        is_theirs = engine.owner.is_site or folder.owner == engine.owner
        if is_theirs and folder.role != SENT and os.path.isdir(folder.name):
            kind = {INBOX: "inbox", "spam": "spam"}.get(folder.role, "ham")
            found.setdefault(kind, []).append(os.fsdecode(folder.name))
    return found


def from_folders(
    engine: Engine, folders: Mapping[str, Sequence[str]], newest: int | None = None
) -> list[Sample]:
    """Read the paths of "spam", "ham" and "inbox". What a person said beats a message's folder.

    Unread mail in an inbox is left out. So are copies, since they would flatter the filter.
    """
    samples: list[Sample] = []
    rows, labels, overruled = {}, Labels(engine, engine.owner), 0
    kind_of, _ = labelling.by_file(folders)
    for kind in sorted(folders, key=lambda kind: kind == "spam"):
        files = [file for file in kind_of if kind_of[file] == kind]
        if newest:
            files = sorted(files, key=os.path.getmtime)[-newest:]
        for found in (found for file in files for found in reading.messages(file)):
            mail = engine.reader.examine(found.raw, Purpose.TEACH)
            if found.problem or found.is_deleted or mail.unteachable:
                continue
            outer, name = mail.as_arrived, mail.identities[0]
            said = labels.of(engine.owner, *mail.identities, *outer.identities, is_weak_too=False)
            overruled += bool(said) and (said == "spam") != (kind == "spam")
            if label := said or _by_folder(kind, found.file):
                rows[name] = (len(samples), name, label, mail.arrival or found.arrival)
                has_file = not found.number and found.file != "-"
                trial = (outer.signed or "").partition("trial ")[2]
                heading = Heading(mail.sender, mail.subject, outer.marks(Envelope()), trial)
                source = found.file if has_file else found.raw
                samples.append(Sample(found.name, label, source, heading))
    if overruled:
        problem = (
            f"for {counted(overruled, 'message')}, a person's lesson counts and not the folder"
        )
        complain(f"{problem}; if the folders are right, `train` them again")
    ordered = [samples[index] for index in in_order_of_arrival(rows.values())]
    return ordered[-2 * newest :] if newest else ordered


def _by_folder(kind: str, path: str) -> str:
    if kind != "inbox":
        return kind
    is_in_maildir = os.path.basename(os.path.dirname(path)) in ("cur", "new")
    return "ham" if "S" in reading.flags_of(path) or not is_in_maildir else ""
