"""What goes into scoring beside the message, what comes out, and the headers that carry it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

REQUIRED_POINTS = 5.0  # SpamAssassin's threshold, so that rules written for it keep working
_MOST_STARS = 50
_WORDS = {"spam": "Yes", "ham": "No", "unsure": "Unsure"}


@dataclass(frozen=True)
class Envelope:
    recipients: tuple[str, ...] = ()
    sender: str | None = None  # empty for a bounce
    client: str = ""  # its IP address
    is_logged_in: bool = False
    queue_id: str = ""
    user: str | None = None  # whose verdict is wanted, if not the recipient's


@dataclass(frozen=True)
class Verdict:
    verdict: str  # "spam", "ham" or "unsure"
    probability: float  # of spam
    score: float  # the log odds of spam
    label: str  # the likeliest label
    points: float = 0.0  # the score on SpamAssassin's scale: 5.0 or more exactly for spam
    category: str | None = None  # the label, where labels beyond spam and ham exist
    reason: str = "model"  # docs/learning.md lists them
    signature: str = field(default="", compare=False, repr=False)  # of the message and verdict
    is_trial: bool = field(default=False, compare=False, repr=False)

    @property
    def to_act_on(self) -> str:
        return "unsure" if self.is_trial else self.verdict

    def as_json(self) -> dict[str, str | float]:
        names = ("verdict", "probability", "score", "label", "reason")
        return {name: getattr(self, name) for name in names}

    @property
    def headers(self) -> list[tuple[str, str]]:
        is_spam = self.verdict == "spam"
        if self.is_trial:  # with no "yes", and no name that a rule for another filter matches
            facts = {"Verdict": self.verdict, "Probability": f"{self.probability:.4f}"}
            facts |= {"Reason": self.reason, "Category": self.category or ""}
            facts |= {"Signature": self.signature}
            return [(f"X-Spamfilter-{name}", value) for name, value in facts.items() if value]
        status = f"score={self.points:.1f} required={REQUIRED_POINTS}"
        return [
            ("X-Spam", _WORDS[self.verdict]),
            *([("X-Spam-Flag", "YES")] if is_spam else []),
            ("X-Spam-Status", f"{'Yes' if is_spam else 'No'}, {status}"),
            ("X-Spam-Level", "*" * min(int(self.points), _MOST_STARS)),
            ("X-Spam-Probability", f"{self.probability:.4f}"),
            ("X-Spam-Reason", self.reason),
            *([("X-Spam-Category", self.category)] if self.category else []),
            *([("X-Spam-Signature", self.signature)] if self.signature else []),
        ]


class Explanation(NamedTuple):
    """Two accounts of a score, in log odds, each with the strongest first."""

    terms: list[tuple[str, float]]  # a few, in words; none from a textbook model
    evidence: list[tuple[str, float]]  # feature by feature


def unscored(is_trial: bool = False) -> Verdict:
    return Verdict("unsure", 0.5, 0.0, "ham", reason="error", is_trial=is_trial)


def log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))
