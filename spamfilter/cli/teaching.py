"""What `train`, `forget` and `init` share: PATHs to lessons in the ledger."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from spamfilter.cli import bulk
from spamfilter.cli.terminal import complain, with_progress
from spamfilter.engine import CHANGES, Engine, Lesson
from spamfilter.errors import UsageError
from spamfilter.mailboxes import reading

_BATCH = 500


def teach_paths(engine: Engine, paths: Mapping[str | None, Sequence[str]]) -> Counter[str]:
    """Teach each label's paths, or forget those under None. Returns the count of each outcome."""
    labels = [label if label is None else engine.check_label(label) for label in paths]
    files = [reading.files(each) for each in paths.values()]
    label_of = {path: label for label, some in zip(labels, files, strict=True) for path in some}
    if sum("-" in some for some in files) > 1:
        raise UsageError("standard input can be read once; give `-` for one label")

    def prepare(some: list[reading.Found]) -> list[Lesson | str]:
        lessons = engine.prepare_all(
            [(each.raw, label_of[each.file], each.arrival) for each in some]
        )
        return [
            lesson
            if isinstance(lesson, Lesson)
            else f"skipped {each.name}: {each.problem or lesson}"
            for each, lesson in zip(some, lessons, strict=True)
        ]

    engine.close()
    prepared = bulk.each_message(prepare, list(label_of))
    results = iter(with_progress(prepared, len(label_of) if len(label_of) > 9 else None, "reading"))
    outcomes = Counter[str]()
    batch = list(islice(results, _BATCH))
    with engine.in_bulk():
        while batch:
            for problem in (item for item in batch if isinstance(item, str)):
                complain(problem)
                outcomes["skipped"] += 1
            outcomes.update(engine.record([item for item in batch if isinstance(item, Lesson)]))
            batch = list(islice(results, _BATCH))
        if any(outcomes[outcome] for outcome in CHANGES):
            is_bulk = outcomes.total() > 1 or bool(outcomes["forgotten"])
            engine.store.tidy(engine.owner(None), replay=is_bulk)
    return outcomes
