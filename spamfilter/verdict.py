"""What goes into scoring beside the message, what comes out, and the headers that carry it."""

import math
import re
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import NamedTuple

from spamfilter.config.owners import Owner

REQUIRED_POINTS = 5.0  # SpamAssassin's threshold, so that rules written for it keep working
_MOST_STARS = 50
_UNSAFE = re.compile(r"y(?=es)|[^a-z0-9@._-]")
_LONGEST_VALUE = 900
_WORDS = {"spam": "Yes", "ham": "No", "unsure": "Unsure"}


class Reason(StrEnum):
    """Why a message got its verdict. Stamps, logs and the history hold these words."""

    MODEL = auto()
    STARTER = auto()
    LEARNING = auto()
    CORRECTED = auto()
    CORRESPONDENT = auto()
    ANSWER = auto()
    KNOWN = auto()
    DIGEST = auto()
    EXEMPT = auto()
    GTUBE = auto()
    BLOCKED = auto()
    ALLOWED = auto()
    REPLY = auto()
    BOUNCE = auto()
    FORGED = auto()
    ATTACHMENT = auto()
    SHARED = auto()
    ERROR = auto()

    __repr__ = str.__repr__  # to users of `Filter`, a reason is a plain string


BY_RULE = Reason.ALLOWED, Reason.BLOCKED
BY_THRESHOLDS = Reason.MODEL, Reason.STARTER, Reason.CORRESPONDENT, Reason.ANSWER, Reason.KNOWN


@dataclass(frozen=True)
class Envelope:
    """What is known of a message from outside it."""

    recipients: tuple[str, ...] = ()
    sender: str | None = None  # empty for a bounce
    client: str = ""  # its IP address
    queue_id: str = ""
    owner: Owner | None = None  # whose verdict is wanted, if not the recipients'
    hides_hop: bool = False  # the message lacks our own server's `Received`, as in a milter
    helo: str = ""  # the client's greeting
    is_direct: bool = False  # the client is talking to us itself, so no server wrote a `Received`
    is_from_ours: bool = False  # the client is our own mail server, which has not named its client
    is_in_stamp: bool = False  # the real envelope is gone, and our stamp says who was exempt


@dataclass(frozen=True)
class Verdict:
    verdict: str  # "spam", "ham" or "unsure"
    probability: float  # of spam
    score: float  # the log odds of spam
    label: str  # the likeliest label
    points: float = 0.0  # the score on SpamAssassin's scale: 5.0 or more exactly for spam
    category: str | None = None  # the label, if any category has been taught
    reason: Reason = Reason.MODEL  # docs/learning.md lists them
    signature: str = field(default="", compare=False, repr=False)  # of the message and verdict
    is_trial: bool = field(default=False, compare=False, repr=False)
    user: str | None = field(default=None, compare=False, repr=False)  # set only if signed
    exempt: str = field(default="", compare=False, repr=False)  # marks, if only some recipients are
    found: tuple[tuple[str, str], ...] = field(default=(), compare=False, repr=False)  # by look-ups

    @property
    def to_act_on(self) -> str:
        return "unsure" if self.is_trial else self.verdict

    def as_json(self) -> dict[str, str | float]:
        names = ("verdict", "probability", "score", "label", "reason")
        return {name: getattr(self, name) for name in names}

    @property
    def headers(self) -> list[tuple[str, str]]:
        return [*self.found, *self._own_headers()]

    def _own_headers(self) -> list[tuple[str, str]]:
        is_spam = self.verdict == "spam"
        if self.is_trial:  # with no "yes", and no name that a rule for another filter matches
            facts = {"Verdict": self.verdict, "Probability": f"{self.probability:.4f}"}
            facts |= {"Reason": self.reason, "Category": self.category or ""}
            facts |= {
                "Exempt": self.exempt,
                "User": _escaped(self.user),
                "Signature": self.signature,
            }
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
            *([("X-Spam-Exempt", self.exempt)] if self.exempt else []),
            *([("X-Spam-User", name)] if (name := _escaped(self.user)) else []),
            *([("X-Spam-Signature", self.signature)] if self.signature else []),
        ]


def _escaped(user: str | None) -> str:
    """Escape a name as in a URL, also hiding any "yes". A name too long for a line is dropped."""
    if not user:
        return ""
    name = _UNSAFE.sub(lambda found: f"%{found[0].encode().hex('%')}", user)
    return name if len(name) < _LONGEST_VALUE else ""


def unscored(is_trial: bool = False) -> Verdict:
    return Verdict("unsure", 0.5, 0.0, "ham", reason=Reason.ERROR, is_trial=is_trial)


def mildest(verdicts: list[Verdict]) -> Verdict:
    """The verdict for a stamp that several people share: it junks nobody's good mail.

    An exemption is for one recipient, so it counts only if it is everyone's.
    """
    counted = [verdict for verdict in verdicts if verdict.reason != Reason.EXEMPT] or verdicts
    order = ("ham", "unsure", "spam").index
    found = min(counted, key=lambda x: (order(x.verdict), x.reason != Reason.ALLOWED, x.score))
    is_shared = all(verdict.category == found.category for verdict in verdicts)
    return replace(found, user=None, category=found.category if is_shared else None)


class Thresholds(NamedTuple):
    """Probabilities, under the names of their settings."""

    spam_threshold: float
    ham_threshold: float

    @property
    def log_odds(self) -> tuple[float, float]:
        """Where spam starts, and where ham ends."""
        return log_odds(self.spam_threshold), log_odds(min(self))


def by_thresholds(score: float, required: float, cleared: float) -> str:
    """The verdict for a score, given the spam and ham thresholds. All three are log odds."""
    return "spam" if score >= required else "ham" if score <= cleared else "unsure"


def log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))
