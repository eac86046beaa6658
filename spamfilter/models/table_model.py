"""What our models share: each keeps all that it has learned in a `Knowledge`."""

import copy
from collections.abc import Iterable, Mapping
from typing import Self

from spamfilter.models.knowledge import Arrays, DenseTable, Knowledge, SparseTable
from spamfilter.models.model import Model, Saved, Taught


class TableModel(Model):
    def __init__(self) -> None:
        self.knowledge = Knowledge()

    @property
    def lessons(self) -> dict[str, int]:
        return self.knowledge.lessons

    def put_on(self, base: Self | None) -> None:
        self.base, self.knowledge.base = base, base.knowledge if base else None

    def replayed(
        self, lessons: Iterable[Taught], counts: Mapping[str, int], base: Self | None
    ) -> Self:
        total, spam = sum(counts.values()), counts.get("spam", 0)
        knowledge = Knowledge(expected_lessons=total)
        knowledge.lessons = dict.fromkeys(sorted(counts), 0)  # every label is known from the start
        model = self._knowing(knowledge, base)
        model._learn_all(lessons, spam, total - spam)
        knowledge.lessons = {label: count for label, count in knowledge.lessons.items() if count}
        return model

    def saved(self) -> Saved:
        knowledge = self.knowledge
        arrays = {
            f"{name}/{part}": array
            for name, table in knowledge.tables.items()
            for part, array in table.arrays().items()
        }
        return Saved([knowledge.lessons, knowledge.totals, knowledge.fitted], arrays)

    def loaded(self, saved: Saved) -> Self:
        knowledge, tables = Knowledge(), dict[str, Arrays]()
        knowledge.lessons, knowledge.totals, knowledge.fitted = saved.facts
        for path, array in saved.arrays.items():
            name, _, part = path.partition("/")
            tables.setdefault(name, {})[part] = array
        for name, parts in tables.items():
            knowledge.tables[name] = (SparseTable if "keys" in parts else DenseTable)(**parts)
        return self._knowing(knowledge, None)

    def _learn_all(self, lessons: Iterable[Taught], spam: int, ham: int) -> None:
        for lesson in lessons:
            self.learn(lesson)

    def _knowing(self, knowledge: Knowledge, base: Self | None) -> Self:
        model = copy.copy(self)
        model.knowledge = knowledge
        model.put_on(base)
        return model
