"""Why a message got its verdict, in one sentence that a person could repeat.

Each term of the score that can be put plainly gives a clause. The sentence has the strongest
clauses on the verdict's side, and for unsure mail the strongest on each side.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from spamfilter.engine.senders.rules import Rule
from spamfilter.engine.wording import listed, names, shortened
from spamfilter.features.groups import Group
from spamfilter.features.signs import Sign
from spamfilter.models.explanation import Cause, Explanation, Term
from spamfilter.verdict import BY_RULE, Reason

Clause = tuple[float, str]  # a weight, which is above 0 for spam, and the text
_DECISIVE: dict[str, str] = {
    Reason.DIGEST: "it is spamfilter's own list of junked mail",
    Reason.EXEMPT: "the settings exempt its recipient, or the server that sent it, from filtering",
    Reason.GTUBE: "it holds the standard text for testing spam filters",
    Reason.BLOCKED: "a rule blocks its sender",
    Reason.ALLOWED: "a rule allows its sender",
    Reason.REPLY: "it answers a message that was sent to this address",
    Reason.BOUNCE: "it is a bounce or an automatic answer to a message that was sent from here",
    Reason.FORGED: "it fails the check of who sent it, which real mail from there should pass",
    Reason.ATTACHMENT: "it brings a program, from a sender whom nobody here knows",
    Reason.SHARED: "it had one stamp for several people, and another's verdict was milder",
    Reason.LEARNING: "too little mail has been marked as spam or good to judge it",
    Reason.ERROR: "something went wrong while it was being judged",
}
# For each term, its clause when it favours good mail, and its clause when it favours spam.
_SIDES = {
    Term.FAMILIARITY: ("good mail has come from its sender's domain before", ""),
    Term.CREDIT: ("its signature or its links match its sender's domain", ""),
    Term.LESSONS: ("it is like good mail that came before", "it is like spam that came before"),
    Term.NOVELTY: ("it is like good mail that came before", "it is unlike the good mail before it"),
    Term.LIKENESS: ("it is unlike the spam before it", "it is like spam that came before"),
    Term.WORDING: ("its wording is typical of good mail", "its wording is typical of spam"),
}
_PLAINER: dict[Cause, str] = {  # the other terms of the sender keep the words of names.py
    Reason.ANSWER: "it answers a message that you sent lately",
    Reason.KNOWN: "its sender is confirmed, and trusted",
    Term.CONFIRMED: "it passes the check of who sent it",
    Term.UNPROVEN: "nothing proves who sent it",
    Term.DENIED: "it fails the check of who sent it",
    Term.NAMESAKE: "it has the name of someone whom you write to but not their address",
    Term.LOOKALIKE: "its domain is one letter off one that you write to",
}
_FALSE_NAMES = {
    Sign.ANOTHERS_BRAND,
    Sign.UNRELATED_NAME,
    Sign.DOMAIN_IN_NAME,
    Sign.PAGE_OF_ANOTHER,
    Sign.PAGE_OF_A_BRAND,
}
_SIGNS: dict[str, str] = {  # plainer words for some signs; the others keep their own
    Sign.RANDOM_ADDRESS: "its sender's address looks random",
    Sign.DECORATED_NAME: "its sender's name is in decorated letters",
    Sign.NAME_RUNS_ON: "its sender's name and address are oddly run together",
    Sign.REPLY_TO_FREE_MAIL: "replies go to another, free mailbox",
    Sign.NAMES_ITS_RECIPIENT: (
        "it uses the recipient's own address in its sender's name or its subject"
    ),
    Sign.FALSE_REPLY: ("its subject pretends that it is a reply"),
    Sign.FREE_MAIL_IN_TEXT: "its text gives another, free mailbox",
    Sign.RISKY_FILE: "it has a risky kind of attachment",
    Sign.LINK_TO_NUMBER: "it links to a site that has no name",
    Sign.LINK_TO_RARE_ENDING: ("it links to a domain with an unusual ending"),
    Sign.LINK_TO_OPEN_HOST: ("it links to a site where anyone can put up a page or a short link"),
    Sign.NAMELESS_HOST: "it came from a server that has no name",
    Sign.NUMBERED_HOST: "it came from a server with no real name",
    Sign.BARE_GREETING: "it came from a server that gave no full name",
}
_WORTH_SAYING = 0.2  # in log odds, and as a share of the strongest clause
_STRONG = 1.0  # log odds; a clause this strong is worth saying beside any other
_WIDEST = 48  # characters of a name that is quoted whole


def sentence(
    verdict: str, reason: str, why: Explanation, sender: str, address: str, rule: str = ""
) -> str:
    """`sender` is the From field as it is shown, and `address` the one address in it, if any."""
    if rule and reason in BY_RULE:
        return f"It is {by_rule(reason, rule)}."
    if reason in _DECISIVE:
        text = _DECISIVE[reason]
    elif reason == Reason.CORRECTED:
        kind = "spam" if verdict == "spam" else "good"
        text = f"it is nearly the same as mail that was marked as {kind}"
    else:
        text = _weighed(verdict, [*_clauses(why, sender, address)])
    return f"{text[0].upper()}{text[1:]}."


def by_rule(reason: str, name: str) -> str:
    """Such as "blocked by the site's rule for @pest.example". `name` is a `Rule`'s."""
    rule = Rule.named(name)
    return f"{reason} by {rule.owner.shown}'s rule for {rule.shown}"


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
    sums = defaultdict[Cause, float](float)
    for term in why.terms:
        sums[Term.LESSONS if term.cause is Term.MEANING else term.cause] += term.amount
        if term.cause is Term.CAUTION:
            yield max(each.amount for each in why.terms), "one passage in it reads like spam"
        if term.cause in names.OF_THE_SENDER:
            yield term.amount, _PLAINER.get(term.cause) or names.text_of(term)
    signs = _of_group(why, 1, Group.CONDUCT)
    if signs and sums[Term.CONDUCT] > 0:
        yield sums[Term.CONDUCT], _conduct(signs, sender, address)
    if not why.terms:
        sums[Term.LESSONS] = sum(x.amount for x in why.evidence if x.cause is Group.WORD)
    # If the two terms agree, one clause covers both. Prefer the one about the user's own mail.
    lessons, wording = sums[Term.LESSONS], sums[Term.WORDING]
    if lessons * wording > 0:
        del sums[Term.LESSONS], sums[Term.WORDING]
        sums[Term.LESSONS if abs(lessons) > abs(wording) / 2 else Term.WORDING] = lessons + wording
    for cause, (for_good, for_spam) in _SIDES.items():
        words = [] if why.terms else _of_group(why, sums[cause], Group.WORD)[:3]
        examples = f", going by {listed([f'“{word}”' for word in words])}" if words else ""
        if text := for_spam if sums[cause] > 0 else for_good:
            yield sums[cause], text + examples


def _of_group(why: Explanation, side: float, group: Group) -> list[str]:
    """The features of this group that favour `side`, the strongest first."""
    return [x.token for x in why.evidence if x.cause is group and x.amount * side > 0]


def _conduct(signs: list[str], sender: str, address: str) -> str:
    name = re.sub('["“”]', "", sender.rpartition("<")[0]).strip()
    domain = address.rpartition("@")[2]
    source = shortened(domain, _WIDEST)
    if Sign.RARE_ENDING in signs and "." in domain:
        source = f"an unknown .{shortened(domain.rpartition('.')[2], _WIDEST)} domain"
    if name and domain and not _FALSE_NAMES.isdisjoint(signs):
        return f"it calls itself “{shortened(name, _WIDEST)}” but comes from {source}"
    if domain and signs[0] == Sign.RARE_ENDING:
        return f"it comes from {source}"
    return _SIGNS.get(signs[0], signs[0])
