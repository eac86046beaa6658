"""Why a message got its verdict, in one sentence that a person could repeat.

Each term of the score that can be put plainly gives a clause. The sentence has the strongest
clauses on the verdict's side, and for unsure mail the strongest on each side.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from spamfilter.engine.wording import listed, shortened
from spamfilter.verdict import Explanation

Clause = tuple[float, str]  # a weight, which is above 0 for spam, and the text
_DECISIVE = {
    "digest": "it is spamfilter's own list of junked mail",
    "exempt": "the settings exempt its recipient, or the server that sent it, from filtering",
    "gtube": "it holds the standard text for testing spam filters",
    "blocked": "a rule blocks its sender",
    "allowed": "a rule allows its sender",
    "reply": "it answers a message that was sent to this address",
    "bounce": "it is a bounce or an automatic answer to a message that was sent from here",
    "forged": "it fails the check of who sent it, which this sender's good mail has always passed",
    "shared": "it had one stamp for several people, and another's verdict was milder",
    "learning": "too little mail has been marked as spam or good to judge it",
    "error": "something went wrong while it was being judged",
}
# For each term, its clause when it favours good mail, and its clause when it favours spam.
_SIDES = {
    "familiarity": ("good mail has come from its sender's domain before", ""),
    "credit": ("its signature or its links match its sender's domain", ""),
    "lessons": ("it is like good mail that came before", "it is like spam that came before"),
    "novelty": ("it is like good mail that came before", "it is unlike the good mail before it"),
    "likeness": ("it is unlike the spam before it", "it is like spam that came before"),
    "wording": ("its wording is typical of good mail", "its wording is typical of spam"),
}
_SAME_AS = {"junked": "lessons", "meaning": "lessons"}
_OF_THE_SENDER = {
    "it names a message that you sent lately": "it answers a message that you sent lately",
    "it is authenticated, and has a record of good mail": "its sender is confirmed, and trusted",
    "a trusted server confirms who sent it": "your mail server confirms who sent it",
    "a trusted server denies who sent it": "it fails the check of who sent it",
    "it has a correspondent's name, on a strange address": (
        "it has the name of someone whom you write to but not their address"
    ),
    "its domain is one letter from a correspondent's": (
        "its domain is one letter off one that you write to"
    ),
}
_BY_A_PASSAGE = "caution: it is judged by one passage alone"
_RARE = "its domain has an ending that few established ones have"
_FALSE_NAMES = {
    "it calls itself a brand that lives elsewhere",
    "its name has nothing to do with its address",
    "its name holds another domain",
    "it is a web page, under a name that is not its domain's",
    "it is a web page, under a name that starts with a brand from elsewhere",
}
_SIGNS = {  # plainer words for some signs; the others keep those of features/conduct.py
    "its address looks random": "its sender's address looks random",
    "its name is in decorated letters": "its sender's name is in decorated letters",
    "its name runs into its address": "its sender's name and address are oddly run together",
    "replies go to another address, at a free provider": "replies go to another, free mailbox",
    "it has the recipient's address for a name or subject": (
        "it uses the recipient's own address in its sender's name or its subject"
    ),
    "its subject says that it answers a message, and it answers none": (
        "its subject pretends that it is a reply"
    ),
    "its text gives another address, at a free provider": "its text gives another, free mailbox",
    "it brings a page, a program or an unusual archive": "it has a risky kind of attachment",
    "it links to a bare IP address": "it links to a site that has no name",
    "it links to a domain with an ending that few established ones have": (
        "it links to a domain with an unusual ending"
    ),
    "it links to a host where anyone gets a page or a short link": (
        "it links to a site where anyone can put up a page or a short link"
    ),
    "the host that sent it has no name": "it came from a server that has no name",
    "the host that sent it is named only by its number": "it came from a server with no real name",
    "the host that sent it greeted with no domain": "it came from a server that gave no full name",
}
_WORTH_SAYING = 0.2  # in log odds, and as a share of the strongest clause
_STRONG = 1.0  # log odds; a clause this strong is worth saying beside any other
_WIDEST = 48  # characters of a name that is quoted whole


def sentence(verdict: str, reason: str, why: Explanation, sender: str, address: str) -> str:
    """`sender` is the From field as it is shown, and `address` the one address in it, if any."""
    if reason in _DECISIVE:
        text = _DECISIVE[reason]
    elif reason == "corrected":
        kind = "spam" if verdict == "spam" else "good"
        text = f"it is nearly the same as mail that was marked as {kind}"
    elif not (why.terms or why.evidence):  # as in a row that was written in a hurry
        text = "its reasons were not recorded; `spamfilter explain` gives them for the message"
    else:
        text = _weighed(verdict, [*_clauses(why, sender, address)])
    return f"{text[0].upper()}{text[1:]}."


def _weighed(verdict: str, clauses: list[Clause]) -> str:
    if verdict == "unsure":  # only one clause on each side is said
        clauses = sorted(clauses, key=lambda clause: -abs(clause[0]))
    good, bad = (_strongest([(side * x, text) for x, text in clauses]) for side in (-1, 1))
    if verdict == "spam":
        return ", and ".join(bad) or "many small things together speak against it"
    if verdict == "ham":
        return ", and ".join(good) or "too little in it points to spam"
    if bad and good:
        return f"{bad[0]}, though {good[0]}"
    if bad or good:
        return f"{(bad or good)[0]}, which is not enough to be sure"
    return "little in it points either way"


def _strongest(clauses: list[Clause]) -> list[str]:
    """The two strongest clauses at most, in their original order, which has the sender first."""
    first, second, *_ = sorted([*(weight for weight, _ in clauses), 0, 0], reverse=True)
    least = max(_WORTH_SAYING, min(_WORTH_SAYING * first, _STRONG), second)
    return [text for weight, text in clauses if weight >= least][:2]


def _clauses(why: Explanation, sender: str, address: str) -> Iterator[Clause]:
    sums = defaultdict[str, float](float)
    for name, weight in why.terms:
        kind, _, text = name.partition(": ")
        sums[_SAME_AS.get(kind, kind)] += weight
        if name == _BY_A_PASSAGE:
            yield max(weight for _, weight in why.terms), "one passage in it reads like spam"
        if kind == "sender":
            yield weight, _OF_THE_SENDER.get(text, text)
    signs = _of_kind(why, 1, "conduct")
    if signs and sums["conduct"] > 0:
        yield sums["conduct"], _conduct(signs, sender, address)
    if not why.terms:  # a textbook model has only words
        sums["lessons"] = sum(weight for name, weight in why.evidence if name.startswith("word"))
    # If the two terms agree, one clause covers both. Prefer the one about the user's own mail.
    if sums["lessons"] * sums["wording"] > 0:
        is_own = abs(sums["lessons"]) > abs(sums["wording"]) / 2
        sums["lessons" if is_own else "wording"] += sums.pop("wording" if is_own else "lessons")
    for kind, texts in _SIDES.items():
        words = [] if why.terms else _of_kind(why, sums[kind], "word")[:3]
        examples = f", going by {listed([f'“{word}”' for word in words])}" if words else ""
        if text := texts[sums[kind] > 0]:
            yield sums[kind], text + examples


def _of_kind(why: Explanation, side: float, kind: str) -> list[str]:
    """The features of this kind that favour `side`, the strongest first."""
    found = (name.partition(": ") for name, weight in why.evidence if weight * side > 0)
    return [text for found_kind, _, text in found if found_kind == kind]


def _conduct(signs: list[str], sender: str, address: str) -> str:
    name = re.sub('["“”]', "", sender.rpartition("<")[0]).strip()
    domain = address.rpartition("@")[2]
    source = shortened(domain, _WIDEST)
    if _RARE in signs and "." in domain:
        source = f"an unknown .{shortened(domain.rpartition('.')[2], _WIDEST)} domain"
    if name and domain and not _FALSE_NAMES.isdisjoint(signs):
        return f"it calls itself “{shortened(name, _WIDEST)}” but comes from {source}"
    if domain and signs[0] == _RARE:
        return f"it comes from {source}"
    return _SIGNS.get(signs[0], signs[0])
