"""Thresholds as a person types them, and what they would have done to recent mail."""

import time
from collections import Counter
from collections.abc import Mapping
from functools import cache

from spamfilter import config
from spamfilter.config import kinds
from spamfilter.config.owners import Owner, Scope, seen_by
from spamfilter.engine import Engine
from spamfilter.verdict import by_thresholds, log_odds
from spamfilter.web import marking
from spamfilter.web.journal import Done, whose
from spamfilter.web.views import Values

NAMES = ("spam_threshold", "ham_threshold")
_DAYS = 30
_LISTED = 10  # messages that would have crossed the line, each way
Thresholds = dict[str, float]  # by setting name; a missing one means the site's value


def read(engine: Engine, typed: Mapping[str, str]) -> tuple[Thresholds, dict[str, str]]:
    """Parse the typed thresholds. Returns the values, and an error for each invalid field."""
    values, faults = {}, {}
    for name in (name for name in NAMES if typed.get(name, "").strip()):
        try:
            values[name] = kinds.probability(typed[name])
        except ValueError as problem:
            faults[name] = f"This {problem}."
    spam, ham = _in_force(engine, values)
    if ham > spam and not faults:
        if "ham_threshold" in values:
            faults["ham_threshold"] = (
                f"This is above where spam starts, {_percent(spam)}; lower it."
            )
        else:
            faults["spam_threshold"] = f"This is below where good mail ends, {_percent(ham)}."
    return values, faults


def shown(engine: Engine, owner: Owner, query: Mapping[str, str]) -> Values:
    """The form's values: the saved thresholds, or those in the query with their preview."""
    typed = {name: _percent(value) for name, value in engine.rules(owner).thresholds().items()}
    is_asked = any(name in query for name in NAMES)
    typed = {name: (query if is_asked else typed).get(name, "") for name in NAMES}
    values, faults = read(engine, typed)
    return {
        "typed": typed,
        "site": dict(zip(NAMES, map(_percent, _in_force(engine, {})), strict=True)),
        "faults": faults if is_asked else {},
        "preview": _preview(engine, owner, values) if is_asked and not faults else None,
    }


def change(engine: Engine, owner: Owner, values: Thresholds, viewer: Scope) -> Done:
    rules = engine.rules(owner)
    before = rules.thresholds()

    def save(some: Thresholds) -> str:
        rules.set_thresholds(*map(some.get, NAMES))
        spam, ham = map(_percent, _in_force(engine, some))
        return f"{whose(owner, viewer)} new mail is spam from {spam}, and good up to {ham}."

    def undo() -> str:
        if rules.thresholds() != values:
            return "Not undone, since the thresholds have been changed again."
        return f"Undone: {save(before)}"

    return Done(f"Saved: {save(values)}", undo=undo if values != before else None)


def _preview(engine: Engine, owner: Owner, values: Thresholds) -> Values:
    """How recent mail would be judged. Mail decided by a rule or correction is left out."""
    history, days = engine.history(seen_by(owner)), min(engine.settings.history_days, _DAYS)

    @cache
    def lines(user: Owner) -> list[float]:
        own = {} if user == owner else engine.rules(Owner(user)).thresholds()
        return [*map(log_odds, _in_force(engine, values | own))]

    were, would = Counter[str](), Counter[str]()
    crossing: dict[bool, list[int]] = {True: [], False: []}  # by whether it would be spam
    for number, user, verdict, score in history.weighed(time.time() - days * 86_400):
        were[verdict] += 1
        would[new := by_thresholds(score, *lines(user))] += 1
        if (new == "spam") != (verdict == "spam"):
            crossing[new == "spam"].append(number)
    newest = {kind: history.numbered(sorted(ids)[-_LISTED:]) for kind, ids in crossing.items()}
    return {
        "days": days,
        "config": config.file_for(engine.settings),
        "settings": dict(zip(NAMES, _in_force(engine, values), strict=True)),
        "percents": [*map(_percent, _in_force(engine, values))],
        "were": were,
        "would": would,
        "crossing": [
            (kind, len(ids), [(mail, marking.taught(engine, mail)) for mail in newest[kind]])
            for kind, ids in crossing.items()
        ],
    }


def _in_force(engine: Engine, values: Thresholds) -> list[float]:
    return [values.get(name) or getattr(engine.settings, name) for name in NAMES]


def _percent(probability: float) -> str:
    return f"{100 * probability:.12f}".rstrip("0").rstrip(".") + "%"
