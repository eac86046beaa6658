"""A score to a verdict, with its reason. No I/O."""

import math

from spamfilter.settings import Settings
from spamfilter.verdict import REQUIRED_POINTS, Verdict, log_odds

_AMPLE_HAM = 200


def decide(score: float, label: str, lessons: dict[str, int], settings: Settings) -> Verdict:
    probability = math.exp(min(score, 0)) / (1 + math.exp(-abs(score)))
    is_ready = not any(lessons_needed(lessons, settings).values())
    required = log_odds(settings.spam_threshold) + _caution(lessons)
    if is_ready and score >= required:
        verdict = "spam"
    else:
        verdict = "ham" if is_ready and probability <= settings.ham_threshold else "unsure"
    points = round(score - required + REQUIRED_POINTS, 1)
    if verdict == "spam":
        points = max(points, REQUIRED_POINTS)
    else:
        points = min(points, REQUIRED_POINTS - 0.1) if is_ready else 0.0
    has_categories = bool(lessons.keys() - {"spam", "ham"})
    category, reason = label if has_categories else None, "model" if is_ready else "learning"
    return Verdict(verdict, probability, score, label, points, category, reason)


def lessons_needed(lessons: dict[str, int], settings: Settings) -> dict[str, int]:
    """How many more of each kind before there are verdicts. Categories count as ham."""
    spam = lessons.get("spam", 0)
    have = {"spam": spam, "ham": sum(lessons.values()) - spam}
    return {kind: max(settings.min_lessons - count, 0) for kind, count in have.items()}


def _caution(lessons: dict[str, int]) -> float:
    """Extra log odds that a spam verdict needs while good mail is the scarcer kind.

    A model that knows little good mail finds all of it strange: after 200 spam and 10 ham, it
    would otherwise call up to a tenth of good mail spam.
    """
    spam = lessons.get("spam", 0)
    ham = max(sum(lessons.values()) - spam, 1)
    return 1.2 * math.log(max(min(spam, _AMPLE_HAM) / ham, 1))
