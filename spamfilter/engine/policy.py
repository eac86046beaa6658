"""Turning a score, and what is known of the sender, into a verdict with a reason. No I/O.

Explicit rules come first, then what people did with their mail, and last the model.
"""

import math
from typing import NamedTuple

from spamfilter.config.settings import Settings
from spamfilter.models import NearCopy, Score
from spamfilter.verdict import REQUIRED_POINTS, Verdict, by_thresholds, log_odds

_CERTAIN = 9.2  # the log odds given to a verdict that a rule decides
_TRUST, _IMITATION = -6.0, 1.5
_JUST = 0.3  # how far past a threshold a correction puts a score; small, since people make mistakes
_A_RECORD = 3  # good lessons that passed authentication before a sender counts as known
_ORDERS = {
    "digest": ("ham", "it is spamfilter's own digest"),
    "exempt": ("ham", "the client or recipient is exempt"),
    "gtube": ("spam", "it holds the GTUBE test string"),
    "blocked": ("spam", "a rule blocks the sender"),
    "allowed": ("ham", "a rule allows the sender"),
    "reply": ("ham", "it answers a message that you sent to this address"),
    "bounce": ("ham", "it is a bounce or an automatic answer to a message that you sent"),
    "forged": ("spam", "this sender's good mail has always passed DMARC, and this fails"),
}
_TRUSTED = {
    "correspondent": "you have written to this address",
    "answer": "it names a message that you sent lately",
    "known": "it is authenticated, and has a record of good mail",
}
_THROUGH_A_SERVICE = "a stranger wrote it, through a service that has brought spam"


class SenderFacts(NamedTuple):
    """What is known of a message beside its text."""

    is_exempt: bool = False
    has_gtube: bool = False
    is_digest: bool = False
    rule: str = ""  # "block" or "allow", if a rule holds for it
    check: str = ""  # a trusted server's "pass" or "fail"
    is_relayed: bool = False
    claims_own_address: bool = False  # it claims the recipient's own address or domain
    is_reply: bool = False  # to the user's message, from an address that it went to
    is_bounce: bool = False  # a bounce or other automatic answer to the user's message
    answers: float = 0  # when the user sent the recent message that it names, whoever it is from
    written_to: float = 0  # when the user last wrote to the sender
    last_spam: float = 0  # when a person last called the sender's mail spam
    passes: int = 0  # how many of the sender's good messages passed authentication
    failures: int = 0
    is_familiar: bool = False  # whoever wrote through that sender has sent good mail, and no spam
    is_stranger: bool = False  # the sender is a service, and has never sent for this writer
    has_brought_spam: bool = False  # from whichever writer
    imitates: tuple[str, ...] = ()  # how it imitates a correspondent, in words
    thresholds: tuple[float | None, float | None] = None, None  # the user's, for spam and ham


def decide(
    found: Score, lessons: dict[str, int], settings: Settings, known: SenderFacts, has_starter: bool
) -> tuple[Verdict, dict[str, float]]:
    """The verdict, and the named adjustments that were added to the model's score."""
    score, label = found[:2]
    required = log_odds(known.thresholds[0] or settings.spam_threshold)
    cleared = min(log_odds(known.thresholds[1] or settings.ham_threshold), required)
    is_taught = not any(lessons_needed(lessons, settings).values())
    reason, can_judge = _reason(known), is_taught or has_starter
    added = {f"sender: {text}": _IMITATION for text in known.imitates if reason in ("", "answer")}
    if reason in _ORDERS:
        verdict, text = _ORDERS[reason]
        least = required + 1 if reason == "forged" else max(_CERTAIN, required + 1)
        final = max(score, least) if verdict == "spam" else min(score, -_CERTAIN, cleared - 1)
        added[f"sender: {text}"] = final - score
    else:
        added |= {f"sender: {_TRUSTED[reason]}": _TRUST} if reason else {}
        added |= _checked(found.credit, known)
        final = score + sum(added.values())
        doubt = min(cleared + _JUST, required - _JUST)
        if known.is_stranger and known.has_brought_spam and not reason and final < doubt:
            added[f"sender: {_THROUGH_A_SERVICE}"], final = doubt - final, doubt
        copy = _copy(found, known, is_trusted=bool(reason)) if can_judge else NearCopy.OF_NOTHING
        if copy > NearCopy.OF_NOTHING:
            settled, kind = max(final, required + _JUST), "spam"
        else:
            most = {NearCopy.OF_HAM: cleared, NearCopy.OF_ANOTHERS_HAM: required}.get(
                copy, math.inf
            )
            settled, kind = min(final, most - _JUST), "good"
        if settled != final:
            added[f"correction: it is a near copy of mail taught as {kind}"] = settled - final
            final, reason = settled, "corrected"
        verdict = by_thresholds(final, required, cleared)
        reason = reason or ("model" if is_taught else "starter")
        if not can_judge:
            verdict, reason = "unsure", "learning"
    points = round(final - required + REQUIRED_POINTS, 1)
    if verdict == "spam":
        points = max(points, REQUIRED_POINTS)
    else:
        points = 0.0 if reason == "learning" else min(points, REQUIRED_POINTS - 0.1)
    if added and (label == "spam") != (final > 0):
        label = "spam" if final > 0 else "ham"
    category = label if lessons.keys() - {"spam", "ham"} else None
    probability = math.exp(min(final, 0)) / (1 + math.exp(-abs(final)))
    return Verdict(verdict, probability, final, label, points, category, reason), added


def lessons_needed(lessons: dict[str, int], settings: Settings) -> dict[str, int]:
    """How many more of each kind before lessons decide. Categories count as ham."""
    spam = lessons.get("spam", 0)
    have = {"spam": spam, "ham": sum(lessons.values()) - spam}
    return {kind: max(settings.min_lessons - count, 0) for kind, count in have.items()}


def _copy(found: Score, known: SenderFacts, *, is_trusted: bool) -> NearCopy:
    """The near copy to act on. It is ignored if one of the two may be phishing of the other."""
    if found.copy < NearCopy.OF_NOTHING:
        is_beside_the_point = known.check == "fail" and not (known.failures or known.is_relayed)
    else:
        is_vouched_for = bool(is_trusted or found.credit) and known.check != "fail"
        is_beside_the_point = found.copy is NearCopy.OF_ANOTHERS_SPAM and is_vouched_for
    return NearCopy.OF_NOTHING if is_beside_the_point else found.copy


def _checked(credit: float, known: SenderFacts) -> dict[str, float]:
    """Adjust a sender's credit by a trusted server's check: a pass doubles it."""
    if not (credit and known.check):
        return {}
    if known.check == "pass":
        confirmed = {"sender: a trusted server confirms who sent it": -credit}
        return {} if known.is_stranger else confirmed
    # Lists and forwarders break honest signatures, so for their mail the credit is only cancelled.
    return {"sender: a trusted server denies who sent it": credit * (1 if known.is_relayed else 2)}


def _reason(known: SenderFacts) -> str:
    if known.is_digest:
        return "digest"
    if known.is_exempt or known.has_gtube or known.rule == "block":
        return "exempt" if known.is_exempt else "gtube" if known.has_gtube else "blocked"
    is_confirmed, has_failed = known.check == "pass", known.check == "fail"
    if known.rule == "allow":
        return "allowed"
    is_in_touch = known.written_to > known.last_spam
    # Bounces seldom pass DMARC. Only a recipient of the message can lose this credit.
    if known.is_bounce and (is_in_touch or not known.is_reply):
        return "bounce"
    has_record = known.passes >= _A_RECORD
    if has_failed:
        return "forged" if has_record and not (known.failures or known.is_relayed) else ""
    if known.is_reply and is_in_touch:
        return "reply"
    if is_in_touch and (is_confirmed or not known.claims_own_address):
        return "correspondent"
    if known.answers > known.last_spam:
        return "answer"
    return "known" if is_confirmed and has_record and known.is_familiar else ""
