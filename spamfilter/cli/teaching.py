"""What `train`, `forget` and `init` share: PATHs to lessons in the ledger."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from spamfilter.cli import bulk
from spamfilter.cli.terminal import complain, with_progress
from spamfilter.engine import Engine, Lesson, Purpose, check_label
from spamfilter.errors import UsageError
from spamfilter.mailboxes import reading

_BATCH = 500


def teach_paths(engine: Engine, paths: Mapping[str | None, Sequence[str]]) -> Counter[str]:
    """Teach each label's paths, or forget those under None. Returns the count of each outcome."""
    labels = [label if label is None else check_label(label) for label in paths]
    files = [reading.files(each) for each in paths.values()]
    label_of = {path: label for label, some in zip(labels, files, strict=True) for path in some}
    if sum("-" in some for some in files) > 1:
        raise UsageError("standard input can be read once; give `-` for one label")

    lens = engine.lens(Purpose.TEACH)

    def prepare(some: list[reading.Found]) -> list[Lesson | str]:
        return [
            f"skipped {each.name}: {each.problem or f'not a mail message: {mail.problem}'}"
            if each.problem or mail.problem
            else engine.lesson(mail, label_of[each.file], arrival=each.arrival)
            for each, mail in zip(some, lens.examine([each.raw for each in some]), strict=True)
        ]

    engine.close()
    prepared = bulk.each_message(prepare, list(label_of))
    results = iter(with_progress(prepared, len(label_of) if len(label_of) > 9 else None, "reading"))
    outcomes = Counter[str]()
    with engine.teaching() as teaching:
        while batch := list(islice(results, _BATCH)):
            for problem in (item for item in batch if isinstance(item, str)):
                complain(problem)
                outcomes["skipped"] += 1
            outcomes.update(teaching.record([item for item in batch if isinstance(item, Lesson)]))
    return outcomes
