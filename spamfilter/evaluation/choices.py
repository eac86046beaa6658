"""Which `spam_threshold` to advise, from what each would have done to the same mail."""

from collections.abc import Sequence
from typing import NamedTuple

from spamfilter.config.owners import Owner
from spamfilter.config.settings import Settings
from spamfilter.engine import thresholds

STEPS = (0.5, 0.8, 0.97, 0.999, 0.99999, 0.9999999)
KEEP = "keep the present thresholds"
ESTIMATES = "All but the present one and any that is advised are estimates."
_BEARABLE = 1 / 500  # of the good mail
_WORTH_A_CHANGE = 0.1  # of the spam


class Effect(NamedTuple):
    """What one `spam_threshold` would have done."""

    spam_threshold: float
    is_in_force: bool
    caught: int
    spam: int
    lost: int
    ham: int

    @property
    def loses_too_much(self) -> bool:
        return self.lost > max(1, _BEARABLE * self.ham)

    @property
    def in_words(self) -> str:
        caught, lost = f"{self.caught:,} of {self.spam:,}", f"{self.lost:,} of {self.ham:,}"
        return f"catches {caught} spam, and loses {lost} good"

    @property
    def line(self) -> str:
        setting = f"spam_threshold = {self.spam_threshold}{' (now)' if self.is_in_force else ''}"
        return f"{setting:28} {self.in_words}"


def advice(settings: Settings, owner: Owner, found: Effect | None) -> str:
    """The command that sets what `better` found, if anything, and what that would have done."""
    if not found:
        return ""
    command = thresholds.command(settings, owner, {"spam_threshold": found.spam_threshold})
    return f"run `{command}`, which on that mail {found.in_words}"


def around(now: float, least: float) -> list[float]:
    """The step below, if it is above `least`; the threshold itself; and the step above."""
    return [*[x for x in STEPS if least < x < now][-1:], now, *[x for x in STEPS if x > now][:1]]


def better(effects: Sequence[Effect]) -> Effect | None:
    """A neighbour of the one in force, among these rising thresholds.

    It is never below the default, which also protects good mail of kinds that are yet to come.
    No count of the mail so far can show what would become of those.
    """
    at = [each.is_in_force for each in effects].index(True)
    lower, here, higher = (effects[min(max(at + x, 0), len(effects) - 1)] for x in (-1, 0, 1))
    if here.loses_too_much:
        helps = 2 * higher.lost <= here.lost and 2 * higher.caught >= here.caught
        return higher if helps else None
    is_safe = lower.lost == here.lost and lower.spam_threshold >= Settings.spam_threshold
    is_worth_it = lower.caught - here.caught > max(1, _WORTH_A_CHANGE * here.spam)
    return lower if is_safe and is_worth_it else None
