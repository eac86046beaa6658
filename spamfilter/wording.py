"""Verdicts and their evidence, in words for people who know nothing of the model. No I/O."""

from collections.abc import Iterable, Mapping
from typing import Any

Evidence = Iterable[tuple[str, float]]
FIRST_DAY = "about 1 in 4 spam caught from the first day, and more with each that you junk"
_NAMES = {"spam": "Spam", "ham": "Good mail", "unsure": "Unsure"}
_REASONS = {
    "exempt": "its client or recipient is exempt",
    "gtube": "it holds the GTUBE test string",
    "blocked": "a rule blocks its sender",
    "allowed": "a rule allows its sender",
    "reply": "it answers a message that was sent to this address",
    "bounce": "it is a bounce or an automatic answer to a message that was sent from here",
    "forged": "this sender's good mail has always passed DMARC, and this fails",
    "corrected": "it is a near copy of mail that was taught so",
    "learning": "too little is learned yet",
    "error": "it could not be scored",
}
_TRUSTED = {
    "correspondent": ", from someone who has been written to",
    "answer": ", in answer to a recent message",
    "known": ", from a sender with a record of good mail",
}
# Single features of these kinds mean nothing to a reader, so each kind is one row.
_AS_A_WHOLE = {
    "letters": "the spelling of its opening",
    "text shape": "its capitals and punctuation",
    "header shape": "how its mail program lays out headers",
}
_PHRASES = {
    "word": "the word “{}”",
    "subject": "“{}” in the subject",
    "links": "its links: {}",
}
_OF_THE_MODEL = ("baseline", "caution")  # and not of the message
_STRUCTURE = {
    "text/html": "it is written in HTML",
    "text/plain": "it has plain text",
    "multipart/alternative": "it comes in several formats",
    "multipart/mixed": "it has several parts",
    "img": "it has pictures",
    "table": "it is laid out in tables",
    "hidden text": "it hides some text",
}


def sentence(verdict: str, reason: str, evidence: Evidence) -> str:
    """The reason, and the strongest evidence for the verdict."""
    if reason in _REASONS:
        return f"{_NAMES[verdict]}, because {_REASONS[reason]}."
    own = _merged(each for each in evidence if not each[0].startswith(_OF_THE_MODEL))
    telling = [row for row in own if row[0] not in _AS_A_WHOLE.values()] or own
    spam, ham = ([text for text, weight in telling if weight * sign > 0] for sign in (1, -1))
    start = _NAMES[verdict] + _TRUSTED.get(reason, "")
    if verdict == "unsure" and spam and ham:
        return f"{start}: against it counts {spam[0]}, and for it {ham[0]}."
    strongest = {"spam": spam, "ham": ham, "unsure": spam or ham}[verdict][:3]
    listed = ", ".join(strongest) or "little either way"
    source = "what is known of mail in general" if reason == "starter" else "what was taught"
    return f"{start}, going by {source}; above all, {listed}."


def rows(evidence: Evidence, score: float, most: int) -> list[tuple[str, float]]:
    """The strongest first, to two places, with one for the rest so that they add up."""
    shown = [(text, round(weight, 2)) for text, weight in _merged(evidence)[:most]]
    rest = round(round(score, 2) - sum(weight for _, weight in shown), 2)
    return [*shown, ("everything else", rest + 0.0)]


def terms(found: Evidence, score: float) -> list[tuple[str, float]]:
    """To two places. The strongest takes the rounding, so that they add up."""
    shown = [(name.partition(": ")[2], round(weight, 2)) for name, weight in found]
    rest = round(score, 2) - sum(weight for _, weight in shown[1:])
    return [(text, round(rest, 2)) for text, _ in shown[:1]] + [x for x in shown[1:] if x[1]]


def standing_in(status: Mapping[str, Any]) -> str:
    """What happens until there are enough lessons, or nothing once there are."""
    needs = " and ".join(f"{count} more {kind}" for kind, count in status["needs"].items() if count)
    if needs and status["starter"]:
        return f"the starter decides most until the filter has learned {needs}"
    return needs and f"every verdict is Unsure until the filter has learned {needs}"


def catch(share: float) -> str:
    if 0.05 <= share < 0.95:
        return f"about {round(10 * share)} in 10 spam caught"
    return "under 1 in 10 spam caught" if share < 0.05 else "nearly all spam caught"


def _merged(evidence: Evidence) -> list[tuple[str, float]]:
    found: dict[str, float] = {}
    for name, weight in evidence:
        found[_plain(name)] = found.get(_plain(name), 0) + weight
    return sorted(found.items(), key=lambda row: -abs(row[1]))


def _plain(name: str) -> str:
    kind, _, what = name.partition(": ")
    if kind == "header":
        field, _, word = what.partition(": ")
        return f"a signature of {word}" if field == "signed by" else f"“{word}” in {field.title()}"
    if kind == "route" and "=" in what:
        check, _, result = what.partition("=")
        return f"its {check.upper()} check says “{result}”"
    if kind == "route":
        return f"it came by way of {what}" if "." in what.strip(".") else "the servers that sent it"
    if kind == "structure":
        first, _, rest = what.partition(" ")
        phrases = {"link": f"“{rest}” in a link", "file": f"an attached {rest} file"}
        phrases |= {"charset": f"its character set, {rest}", "under": f"its length, {what}"}
        return _STRUCTURE.get(what) or phrases.get(first) or f"it holds {what}"
    return _AS_A_WHOLE.get(kind) or _PHRASES.get(kind, "{}").format(what)
