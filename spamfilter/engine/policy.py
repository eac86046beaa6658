"""Turning a score, and what is known of the sender, into a verdict with a reason. No I/O.

Explicit rules come first, then what people did with their mail, and last the model.
"""

import math
from typing import NamedTuple

from spamfilter.config.settings import Settings
from spamfilter.lookups.findings import Check, Findings
from spamfilter.models import NearCopy, Score
from spamfilter.models.explanation import Term, Weight
from spamfilter.verdict import REQUIRED_POINTS, Reason, Thresholds, Verdict, by_thresholds

_CERTAIN = 9.2  # the log odds given to a verdict that a rule decides
_TRUST, _IMITATION = -6.0, 1.5
_JUST = 0.3  # how far past a threshold a correction puts a score; small, since people make mistakes
A_RECORD = 3  # good lessons that passed authentication before a sender counts as known
_ORDERED_HAM = Reason.DIGEST, Reason.EXEMPT, Reason.ALLOWED, Reason.REPLY, Reason.BOUNCE
_ORDERED_SPAM = Reason.GTUBE, Reason.BLOCKED, Reason.FORGED, Reason.ATTACHMENT


class SenderFacts(NamedTuple):
    """All the evidence that is not the model's: the envelope's, the ledger's and other servers'."""

    is_exempt: bool = False
    has_gtube: bool = False
    is_digest: bool = False
    has_program: bool = False
    rule: str = ""  # "block" or "allow", if a rule holds for it
    ruled_by: str = ""  # that rule's `Rule.name`
    findings: Findings = ()  # of our look-ups, or a trusted server's
    check: Check = Check.UNKNOWN
    is_relayed: bool = False  # it came by a way that breaks honest signatures
    is_usual_relay: bool = False  # through a list or a forwarder that has brought good mail
    is_forged: bool = False  # it failed, and its domain or its sender's record rules that out
    is_suspect: bool = False  # it may be forged, and has only an excuse that a forger could make
    listings: tuple[Weight, ...] = ()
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
    has_good_mail: bool = False
    imitates: tuple[Term, ...] = ()  # how it imitates a correspondent


def decide(
    found: Score,
    lessons: dict[str, int],
    settings: Settings,
    thresholds: Thresholds,
    known: SenderFacts,
    has_starter: bool,
) -> tuple[Verdict, list[Weight]]:
    """The verdict, and the adjustments that were added to the model's score."""
    score, label = found.log_odds, found.label
    required, cleared = thresholds.log_odds
    is_taught = not any(lessons_needed(lessons, settings).values())
    reason, can_judge = _reason(known), is_taught or has_starter
    if reason in _ORDERED_HAM:
        verdict, final = "ham", min(score, -_CERTAIN, cleared - 1)
        added = [Weight(reason, final - score)]
    elif reason in _ORDERED_SPAM:
        is_ours = reason in (Reason.FORGED, Reason.ATTACHMENT)  # no person said so
        least = required + 1 if is_ours else max(_CERTAIN, required + 1)
        verdict, final = "spam", max(score, least)
        added = [Weight(reason, final - score)]
    else:
        added = _for_the_sender(found, known, reason)
        added += _for_listings(known, required - cleared) if known.listings else []
        final = score + sum(each.amount for each in added)
        doubt = min(cleared + _JUST, required - _JUST)
        is_a_risk = known.is_stranger and known.has_brought_spam and not reason
        if (is_a_risk or known.is_suspect) and final < doubt:
            added.append(Weight(Term.STRANGER if is_a_risk else Term.UNPROVEN, doubt - final))
            final = doubt
        copy = _copy(found, known, is_trusted=bool(reason)) if can_judge else NearCopy.OF_NOTHING
        if (moved := settled(final, copy, required, cleared)) != final:
            term = Term.COPY_OF_SPAM if moved > final else Term.COPY_OF_HAM
            added.append(Weight(term, moved - final))
            final, reason = moved, Reason.CORRECTED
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
        is_beside_the_point = known.check is Check.FAIL and not (known.failures or known.is_relayed)
    else:
        is_vouched_for = bool(is_trusted or found.credit) and known.check is not Check.FAIL
        is_beside_the_point = found.near_copy is NearCopy.OF_ANOTHERS_SPAM and is_vouched_for
    return NearCopy.OF_NOTHING if is_beside_the_point else found.near_copy


def settled(score: float, copy: NearCopy, required: float, cleared: float) -> float:
    """The score, moved just past the threshold that a near copy calls for."""
    if copy is NearCopy.OF_NOTHING:
        return score
    if copy > NearCopy.OF_NOTHING:
        return max(score, required + _JUST)
    return min(score, (cleared if copy is NearCopy.OF_HAM else required) - _JUST)


def _for_listings(known: SenderFacts, unsure: float) -> list[Weight]:
    """Lists of one kind repeat each other, so the strongest counts. None spans all of Unsure."""
    strongest = {each.cause: each for each in sorted(known.listings, key=lambda x: x.amount)}
    if known.is_usual_relay:  # whose listing says nothing of the sender
        strongest.pop(Term.LISTED_HOST, None)
    return [x._replace(amount=min(x.amount, 0.99 * unsure)) for x in strongest.values() if x.amount]


def _for_the_sender(found: Score, known: SenderFacts, trust: Reason | None) -> list[Weight]:
    """The model gave credit for who the sender claims to be. A pass doubles it."""
    credit = found.credit
    added = [Weight(term, _IMITATION) for term in known.imitates if trust in (None, Reason.ANSWER)]
    if trust:
        added.append(Weight(trust, _TRUST))
    if credit and known.check is Check.PASS and not known.is_stranger:
        added.append(Weight(Term.CONFIRMED, -credit))
    elif credit and known.check is Check.FAIL:
        # Lists and forwarders break honest signatures, so their mail only loses the credit.
        added.append(Weight(Term.DENIED, credit if known.is_relayed else 2 * credit))
    elif found.claims and known.check is Check.NONE:
        added.append(Weight(Term.UNPROVEN, found.claims))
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
    has_failed = known.check is Check.FAIL
    if known.rule == "allow":
        return Reason.ALLOWED
    is_in_touch = known.written_to > known.last_spam
    # Bounces seldom pass DMARC. Only a recipient of the message can lose this credit.
    if known.is_bounce and (is_in_touch or not known.is_reply):
        return Reason.BOUNCE
    if known.is_forged:
        return Reason.FORGED
    trust = None if has_failed else _trust(known, is_in_touch=is_in_touch)
    is_a_stranger = has_failed or not known.has_good_mail or bool(known.last_spam)
    return trust or (Reason.ATTACHMENT if known.has_program and is_a_stranger else None)


def _trust(known: SenderFacts, *, is_in_touch: bool) -> Reason | None:
    is_confirmed, has_record = known.check is Check.PASS, known.passes >= A_RECORD
    if known.is_reply and is_in_touch:
        return Reason.REPLY
    if is_in_touch and (is_confirmed or not known.claims_own_address):
        return Reason.CORRESPONDENT
    if known.answers > known.last_spam:
        return Reason.ANSWER
    return Reason.KNOWN if is_confirmed and has_record and known.is_familiar else None
