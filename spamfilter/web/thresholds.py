"""Thresholds as a person types them, and what they would do to mail like that of late."""

from collections import Counter
from collections.abc import Mapping

from spamfilter.config import kinds
from spamfilter.config.owners import SITE, Owner, Scope, seen_by
from spamfilter.config.settings import THRESHOLDS
from spamfilter.engine import Engine, thresholds
from spamfilter.engine.hindsight import Hindsight
from spamfilter.errors import ConfigError
from spamfilter.evaluation import outlook
from spamfilter.evaluation.labels import Labels
from spamfilter.web import marking
from spamfilter.web.journal import Done, whose
from spamfilter.web.views import Values

_LISTED = 10  # messages that would cross the line, each way


def read(engine: Engine, typed: Mapping[str, str]) -> tuple[dict[str, float], dict[str, str]]:
    """Parse the typed thresholds. Returns the values, and an error for each invalid field."""
    values, faults = {}, {}
    for name in (name for name in THRESHOLDS if typed.get(name, "").strip()):
        try:
            values[name] = kinds.probability(typed[name])
        except ValueError as problem:
            faults[name] = f"This {problem}."
    spam, ham = thresholds.resulting(engine, values)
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
    saved = {name: _percent(value) for name, value in thresholds.of(engine, owner).items()}
    typed = {name: query.get(name, saved.get(name, "")) for name in THRESHOLDS}
    values, faults = read(engine, typed)
    is_asked = any(name in query for name in THRESHOLDS)
    return {
        "typed": typed,
        "site": {name: _percent(x) for name, x in thresholds.of(engine, SITE).items()},
        "faults": faults if is_asked else {},
        "preview": _preview(engine, owner, values) if is_asked and not faults else None,
    }


def save(engine: Engine, owner: Owner, values: dict[str, float], viewer: Scope) -> Done:
    def put(some: dict[str, float]) -> str:
        thresholds.change(engine, owner, some)
        spam, ham = map(_percent, engine.thresholds(owner))
        return f"{whose(owner, viewer)} new mail is spam from {spam}, and good up to {ham}."

    def undo() -> str:
        if thresholds.of(engine, owner) != after:
            return "Not undone, since the thresholds have been changed again."
        return f"Undone: {put(before)}"

    before = thresholds.of(engine, owner)
    try:
        text, after = f"Saved: {put(values)}", thresholds.of(engine, owner)
    except ConfigError as error:
        return Done(f"Not saved: {error}")
    return Done(text, undo=undo if after != before else None)


def _preview(engine: Engine, owner: Owner, values: dict[str, float]) -> Values:
    """Both sides are worked out anew, so all that differs is due to these values."""
    days, mails = outlook.recent(engine, owner)
    choices = engine.thresholds(owner), thresholds.resulting(engine, values)
    labels, settled = Labels(engine, owner, outlook.start_of(days)), 0
    now, then = Counter[str](), Counter[str]()
    crossing: dict[tuple[bool, bool], list[int]] = {}  # by whether it would be spam, and is marked
    for mail, by_score, verdicts in Hindsight(engine, owner, choices).of(mails):
        now[verdicts[0]] += 1
        then[verdicts[1]] += 1
        if by_score.count("spam") == 1:
            is_settled = verdicts.count("spam") != 1
            settled += is_settled
            if not is_settled or labels.of(mail.user, mail.identity, is_weak_too=False):
                crossing.setdefault((by_score[1] == "spam", is_settled), []).append(mail.id)

    def listed(numbers: list[int]) -> list[object]:
        newest = engine.history(seen_by(owner)).numbered(numbers[:_LISTED])
        return [(mail, marking.taught(engine, mail)) for mail in newest]

    return {
        "days": days,
        "percents": [*map(_percent, choices[1])],
        "counts": [now, then],
        "settled": settled,
        "crossing": [(*kind, len(ids), listed(ids)) for kind, ids in sorted(crossing.items())],
        "obstacle": owner.is_site and thresholds.obstacle(engine, values),
    }


def _percent(probability: float) -> str:
    return f"{100 * probability:.12f}".rstrip("0").rstrip(".") + "%"
