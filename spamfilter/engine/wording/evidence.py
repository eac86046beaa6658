"""The terms and features of a score, as rows of a table whose weights add up to it."""

from collections.abc import Iterable

Weighed = Iterable[tuple[str, float]]
# Single features of these kinds mean nothing to a reader, so each kind is one row.
_AS_A_WHOLE = {
    "letters": "the spelling of its opening",
    "text shape": "its capitals and punctuation",
    "header shape": "how its mail program lays out headers",
}
_TERMS = {  # plainer names for some terms; the others keep the model's names
    "baseline": "the starting point of all mail",
    "lessons": "its likeness to earlier spam and good mail",
    "familiarity": "earlier good mail from its sender's domain",
    "novelty": "how unlike it is to earlier good mail",
    "likeness": "its likeness to earlier spam",
    "junked": "the words that it shares with earlier spam",  # in histories of an older release
}
_PHRASES = {
    "word": "the word “{}”",
    "subject": "“{}” in the subject",
    "links": "its links: {}",
}
_STRUCTURE = {
    "text/html": "it is written in HTML",
    "text/plain": "it has plain text",
    "multipart/alternative": "it comes in several formats",
    "multipart/mixed": "it has several parts",
    "img": "it has pictures",
    "table": "it is laid out in tables",
    "hidden text": "it hides some text",
}


def rows(evidence: Weighed, score: float, most: int) -> list[tuple[str, float]]:
    """The strongest features, to two decimals, and a last row that makes them sum to `score`."""
    merged: dict[str, float] = {}
    for name, weight in evidence:
        merged[_plain(name)] = merged.get(_plain(name), 0) + weight
    strongest = sorted(merged.items(), key=lambda row: -abs(row[1]))[:most]
    shown = [(text, round(weight, 2)) for text, weight in strongest]
    rest = round(round(score, 2) - sum(weight for _, weight in shown), 2)
    return [*shown, ("everything else", rest + 0.0)]


def terms(found: Weighed, score: float) -> list[tuple[str, float]]:
    """The terms, to two decimals. The strongest absorbs the rounding, so they sum to `score`."""
    shown = [(_plain(name), round(weight, 2)) for name, weight in found]
    rest = round(score, 2) - sum(weight for _, weight in shown[1:])
    return [(text, round(rest, 2)) for text, _ in shown[:1]] + [x for x in shown[1:] if x[1]]


def _plain(name: str) -> str:
    kind, _, what = name.partition(": ")
    if kind == "header":
        field, _, word = what.partition(": ")
        return f"a signature of {word}" if field == "signed by" else f"“{word}” in {field.title()}"
    if kind == "sender" and " " not in what:
        return f"it comes from {what}"
    if kind == "route" and "=" in what:
        check, _, result = what.partition("=")
        return f"its {check.upper()} check says “{result}”"
    if kind == "route":
        return f"it came by way of {what}" if "." in what.strip(".") else "the servers that sent it"
    if kind == "structure":
        first, _, rest = what.partition(" ")
        phrases = {"link": f"“{rest}” in a link", "file": f"an attached {rest} file"}
        phrases |= {"charset": f"its character set, {rest}", "under": f"its length, {what}"}
        other = f"it has a part of type {what}" if "/" in what else f"its HTML uses <{what}>"
        return _STRUCTURE.get(what) or phrases.get(first) or other
    return _AS_A_WHOLE.get(kind) or _TERMS.get(kind) or _PHRASES.get(kind, "{}").format(what)
