"""Turning a score, and what is known of the sender, into a verdict with a reason. No I/O.

Explicit rules come first, then what people did with their mail, and last the model.
"""

import math
from typing import NamedTuple

from spamfilter.config.settings import Settings
from spamfilter.models import NearCopy, Score
from spamfilter.models.explanation import Term, Weight
from spamfilter.verdict import REQUIRED_POINTS, Reason, Verdict, by_thresholds, log_odds

_CERTAIN = 9.2  # the log odds given to a verdict that a rule decides
_TRUST, _IMITATION = -6.0, 1.5
_JUST = 0.3  # how far past a threshold a correction puts a score; small, since people make mistakes
_A_RECORD = 3  # good lessons that passed authentication before a sender counts as known
_ORDERED_HAM = Reason.DIGEST, Reason.EXEMPT, Reason.ALLOWED, Reason.REPLY, Reason.BOUNCE
_ORDERED_SPAM = Reason.GTUBE, Reason.BLOCKED, Reason.FORGED


class SenderFacts(NamedTuple):
    """All the evidence that is not the model's: the envelope's, the ledger's and other servers'."""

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
    imitates: tuple[Term, ...] = ()  # how it imitates a correspondent
    spam_threshold: float | None = None  # the user's own
    ham_threshold: float | None = None


def decide(
    found: Score, lessons: dict[str, int], settings: Settings, known: SenderFacts, has_starter: bool
) -> tuple[Verdict, list[Weight]]:
    """The verdict, and the adjustments that were added to the model's score."""
    score, label = found.log_odds, found.label
    required = log_odds(known.spam_threshold or settings.spam_threshold)
    cleared = min(log_odds(known.ham_threshold or settings.ham_threshold), required)
    is_taught = not any(lessons_needed(lessons, settings).values())
    reason, can_judge = _reason(known), is_taught or has_starter
    if reason in _ORDERED_HAM:
        verdict, final = "ham", min(score, -_CERTAIN, cleared - 1)
        added = [Weight(reason, final - score)]
    elif reason in _ORDERED_SPAM:
        least = required + 1 if reason is Reason.FORGED else max(_CERTAIN, required + 1)
        verdict, final = "spam", max(score, least)
        added = [Weight(reason, final - score)]
    else:
        added = _for_the_sender(found.credit, known, reason)
        final = score + sum(each.amount for each in added)
        doubt = min(cleared + _JUST, required - _JUST)
        if known.is_stranger and known.has_brought_spam and not reason and final < doubt:
            added.append(Weight(Term.STRANGER, doubt - final))
            final = doubt
        copy = _copy(found, known, is_trusted=bool(reason)) if can_judge else NearCopy.OF_NOTHING
        if (settled := _settled(final, copy, required, cleared)) != final:
            term = Term.COPY_OF_SPAM if settled > final else Term.COPY_OF_HAM
            added.append(Weight(term, settled - final))
            final, reason = settled, Reason.CORRECTED
        verdict = by_thresholds(final, required, cleared)
        reason = reason or (Reason.MODEL if is_taught else Reason.STARTER)
        if not can_judge:
            verdict, reason = "unsure", Reason.LEARNING

    points = round(final - required + REQUIRED_POINTS, 1)
    if verdict == "spam":
        points = max(points, REQUIRED_POINTS)
    else:
        points = 0.0 if reason is Reason.LEARNING else min(points, REQUIRED_POINTS - 0.1)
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
    if found.near_copy < NearCopy.OF_NOTHING:
        is_beside_the_point = known.check == "fail" and not (known.failures or known.is_relayed)
    else:
        is_vouched_for = bool(is_trusted or found.credit) and known.check != "fail"
        is_beside_the_point = found.near_copy is NearCopy.OF_ANOTHERS_SPAM and is_vouched_for
    return NearCopy.OF_NOTHING if is_beside_the_point else found.near_copy


def _settled(score: float, copy: NearCopy, required: float, cleared: float) -> float:
    """The score, moved just past the threshold that a near copy calls for."""
    if copy is NearCopy.OF_NOTHING:
        return score
    if copy > NearCopy.OF_NOTHING:
        return max(score, required + _JUST)
    return min(score, (cleared if copy is NearCopy.OF_HAM else required) - _JUST)


def _for_the_sender(credit: float, known: SenderFacts, trust: Reason | None) -> list[Weight]:
    """`credit` is what the model gave for who the sender claims to be. A pass doubles it."""
    added = [Weight(term, _IMITATION) for term in known.imitates if trust in (None, Reason.ANSWER)]
    if trust:
        added.append(Weight(trust, _TRUST))
    if credit and known.check == "pass" and not known.is_stranger:
        added.append(Weight(Term.CONFIRMED, -credit))
    elif credit and known.check == "fail":
        # Lists and forwarders break honest signatures, so their mail only loses the credit.
        added.append(Weight(Term.DENIED, credit if known.is_relayed else 2 * credit))
    return added


def _reason(known: SenderFacts) -> Reason | None:
    if known.is_digest:
        return Reason.DIGEST
    if known.is_exempt:
        return Reason.EXEMPT
    if known.has_gtube:
        return Reason.GTUBE
    if known.rule == "block":
        return Reason.BLOCKED
    is_confirmed, has_failed = known.check == "pass", known.check == "fail"
    if known.rule == "allow":
        return Reason.ALLOWED
    is_in_touch = known.written_to > known.last_spam
    # Bounces seldom pass DMARC. Only a recipient of the message can lose this credit.
    if known.is_bounce and (is_in_touch or not known.is_reply):
        return Reason.BOUNCE
    has_record = known.passes >= _A_RECORD
    if has_failed:
        return Reason.FORGED if has_record and not (known.failures or known.is_relayed) else None
    if known.is_reply and is_in_touch:
        return Reason.REPLY
    if is_in_touch and (is_confirmed or not known.claims_own_address):
        return Reason.CORRESPONDENT
    if known.answers > known.last_spam:
        return Reason.ANSWER
    return Reason.KNOWN if is_confirmed and has_record and known.is_familiar else None
