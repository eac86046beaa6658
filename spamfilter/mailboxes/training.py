"""What `train`, `forget` and `init` share: PATHs to lessons in the ledger."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from spamfilter.engine import (
    Engine,
    Lesson,
    Mail,
    Named,
    Note,
    Purpose,
    Teaching,
    check_label,
    label_warning,
)
from spamfilter.errors import SpamfilterError
from spamfilter.mail import wrappers
from spamfilter.mailboxes import bulk, labelling, reading
from spamfilter.mailboxes.folders import SENT
from spamfilter.mailboxes.reading import Found
from spamfilter.system.terminal import complain, with_progress

_BATCH = 500


class _Prepared(NamedTuple):
    tally: str = ""  # what to count it as, beside its lesson's outcome
    complaint: str = ""
    lesson: Lesson | None = None
    notes: Sequence[Note] = ()
    named: Named | None = None


def teach_paths(
    engine: Engine, paths: Mapping[str | None, Sequence[str]], *, unwrap: bool = False
) -> Counter[str]:
    """Teach each label's paths, note those under SENT, and forget those under None.

    Returns the count of each outcome.
    """
    labels: dict[str | None, list[str]] = {}
    for label, some in paths.items():
        checked = label if label in (None, SENT) else check_label(label or "")
        labels.setdefault(checked, []).extend(some)
    label_of, unwanted = labelling.by_file(labels)
    warnings = [label_warning(label) for label in labels if label]
    for warning in filter(None, [*warnings, any(labels) and engine.reader.fetch_meaning()]):
        complain(str(warning))

    parser = engine.reader.parser(Purpose.TEACH)._replace(keeps_names=False)
    teaching, history = engine.teaching(engine.owner), engine.history(engine.owner, patience=5)
    is_named = history.is_kept()

    def prepare(some: list[Found]) -> list[_Prepared]:
        if unwrap:
            some = [x for each in some for x in _unwrapped(each, label_of[each.file])]
        mails = parser.examine([each.raw for each in some])
        pairs = zip(some, mails, strict=True)
        return [_prepared(teaching, x, mail, label_of[x.file], is_named) for x, mail in pairs]

    engine.before_fork()
    prepared = bulk.each_message(prepare, _skipped, list(label_of))
    results = iter(with_progress(prepared, len(label_of) if len(label_of) > 9 else None, "reading"))
    outcomes = Counter("unwanted" for file in unwanted for _ in reading.messages(file))
    with engine.admin.batch() as commits:
        while batch := list(islice(results, _BATCH)):
            for problem in (item.complaint for item in batch if item.complaint):
                complain(problem)
            outcomes.update(item.tally for item in batch if item.tally)
            outcomes.update(commits.record([item.lesson for item in batch if item.lesson]))
            teaching.note_sent([note for item in batch for note in item.notes])
            if named := [item.named for item in batch if item.named]:
                with suppress(SpamfilterError):  # a history in trouble stops no lesson
                    history.name(named)
    return outcomes


def _unwrapped(found: Found, label: str | None) -> list[Found]:
    if found.problem or label == SENT or (label and found.is_deleted):
        return [found]
    inner = [found._replace(raw=raw, is_in_mbox=False) for raw in wrappers.attached(found.raw)]
    return inner or [found._replace(raw=b"", problem="no message is attached to it")]


def _prepared(
    teaching: Teaching, found: Found, mail: Mail, label: str | None, is_named: bool
) -> _Prepared:
    if label and found.is_deleted:
        return _Prepared("deleted")
    if cause := found.problem or mail.unteachable:
        return _skipped(found, cause)
    kind = reading.gmail_kind(found) if label else None
    if kind not in (None, "spam" if label == "spam" else "ham"):
        return _Prepared(f"Gmail's {kind}")
    if label == SENT:
        notes = teaching.notes_of_sent(mail)
        return _Prepared("sent" if notes else "not to a person", notes=notes)
    tally = "report" if label == "spam" and mail.has_attached_mail else ""
    lesson = teaching.lesson(mail, label, found.arrival)
    named = Named(lesson.identity, mail.sender, mail.subject) if label and is_named else None
    return _Prepared(tally, lesson=lesson, named=named)


def _skipped(found: Found, cause: str) -> _Prepared:
    return _Prepared("skipped", f"skipped {found.name}: {cause}")
