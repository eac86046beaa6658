"""A verdict, and the headers that carry it."""

import math
from dataclasses import dataclass

from spamfilter.settings import Settings

REQUIRED_POINTS = 5.0  # SpamAssassin's threshold, so that rules written for it keep working
_MOST_STARS = 50
_AMPLE_HAM = 200
_WORDS = {"spam": "Yes", "ham": "No", "unsure": "Unsure"}


@dataclass(frozen=True)
class Verdict:
    verdict: str  # "spam", "ham" or "unsure"
    probability: float  # of spam
    score: float  # the log odds of spam
    label: str  # the likeliest label
    points: float = 0.0  # the score on SpamAssassin's scale: 5.0 or more exactly for spam
    category: str | None = None  # the label, where labels beyond spam and ham exist

    def as_json(self) -> dict[str, str | float]:
        return {name: getattr(self, name) for name in ("verdict", "probability", "score", "label")}

    @property
    def headers(self) -> list[tuple[str, str]]:
        is_spam = self.verdict == "spam"
        status = f"score={self.points:.1f} required={REQUIRED_POINTS}"
        return [
            ("X-Spam", _WORDS[self.verdict]),
            *([("X-Spam-Flag", "YES")] if is_spam else []),
            ("X-Spam-Status", f"{'Yes' if is_spam else 'No'}, {status}"),
            ("X-Spam-Level", "*" * min(int(self.points), _MOST_STARS)),
            ("X-Spam-Probability", f"{self.probability:.4f}"),
            *([("X-Spam-Category", self.category)] if self.category else []),
        ]


UNSCORED = Verdict("unsure", 0.5, 0.0, "ham")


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
    return Verdict(verdict, probability, score, label, points, label if has_categories else None)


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


def log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))
