"""The terms and features of a score, as rows of a table whose weights add up to it."""

from collections.abc import Iterable

from spamfilter.engine.wording.names import text_of
from spamfilter.features.groups import Group
from spamfilter.models.explanation import Cause, Term, Weight

_PLAINER: dict[Cause, str] = {  # the other terms keep the words of names.py
    **dict.fromkeys([Term.BASELINE, Term.PRIOR], "the starting point of all mail"),
    **dict.fromkeys([Term.LESSONS, Term.ALLOWANCE], "its likeness to earlier spam and good mail"),
    Term.FAMILIARITY: "earlier good mail from its sender's domain",
    Term.NOVELTY: "how unlike it is to earlier good mail",
    Term.LIKENESS: "its likeness to earlier spam",
    # Single features of these groups mean nothing to a reader, so each group is one row.
    Group.LETTERS: "the spelling of its opening",
    Group.TEXT_SHAPE: "its capitals and punctuation",
    Group.HEADER_SHAPE: "how its mail program lays out headers",
}
_PHRASES: dict[Cause, str] = {
    **dict.fromkeys([Group.OPENING, Group.WORD], "the word “{}”"),
    Group.SUBJECT: "“{}” in the subject",
    Group.LINKS: "its links: {}",
    Group.SENDER: "it comes from {}",
}
_OF_THE_TEXT = Group.OPENING, Group.WORD, Group.SUBJECT
_STRUCTURE = {
    "text/html": "it is written in HTML",
    "text/plain": "it has plain text",
    "multipart/alternative": "it comes in several formats",
    "multipart/mixed": "it has several parts",
    "img": "it has pictures",
    "table": "it is laid out in tables",
    "hidden text": "it hides some text",
}


def rows(evidence: Iterable[Weight], score: float, most: int) -> list[tuple[str, float]]:
    """The strongest features, to two decimals, and a last row that makes them sum to `score`."""
    merged: dict[str, float] = {}
    for weight in evidence:
        merged[_plain(weight)] = merged.get(_plain(weight), 0) + weight.amount
    strongest = sorted(merged.items(), key=lambda row: -abs(row[1]))[:most]
    shown = [(text, round(weight, 2)) for text, weight in strongest]
    rest = round(round(score, 2) - sum(weight for _, weight in shown), 2)
    return [*shown, ("everything else", rest + 0.0)]


def terms(found: Iterable[Weight], score: float) -> list[tuple[str, float]]:
    """The terms, to two decimals. The strongest absorbs the rounding, so they sum to `score`."""
    shown = [(_plain(weight), round(weight.amount, 2)) for weight in found]
    rest = round(score, 2) - sum(weight for _, weight in shown[1:])
    return [(text, round(rest, 2)) for text, _ in shown[:1]] + [x for x in shown[1:] if x[1]]


def words(evidence: Iterable[Weight]) -> list[Weight]:
    """The weights of the words in the subject and the text."""
    return [weight for weight in evidence if weight.cause in _OF_THE_TEXT]


def _plain(weight: Weight) -> str:
    cause, what = weight.cause, text_of(weight)
    if cause is Group.FIELD:
        field, _, word = what.partition(": ")
        return f"a signature of {word}" if field == "signed by" else f"“{word}” in {field.title()}"
    if cause is Group.ROUTE and "=" in what:
        check, _, result = what.partition("=")
        return f"its {check.upper()} check says “{result}”"
    if cause is Group.ROUTE:
        return f"it came by way of {what}" if "." in what.strip(".") else "the servers that sent it"
    if cause is Group.STRUCTURE:
        first, _, rest = what.partition(" ")
        phrases = {"link": f"“{rest}” in a link", "file": f"an attached {rest} file"}
        phrases |= {"charset": f"its character set, {rest}", "under": f"its length, {what}"}
        other = f"it has a part of type {what}" if "/" in what else f"its HTML uses <{what}>"
        return _STRUCTURE.get(what) or phrases.get(first) or other
    return _PLAINER.get(cause) or _PHRASES.get(cause, "{}").format(what)
