"""Words for people who know nothing of the model. No I/O.

why.py says in a sentence why a message got its verdict, names.py names the weights of its score,
evidence.py lays them out for the review page, and checks.py says what the look-ups found.
"""

import re
from collections.abc import Mapping
from typing import Any

from spamfilter.system.terminal import coloured, safe
from spamfilter.verdict import Verdict

FIRST_DAY = "from a few in 100 to 7 in 10 spam caught at first, and more as it learns"
_DISGUISING = "[\\0-\\t\\v-\\x1f\\x7f-\\x9f\\u2028-\\u202e\\u2066-\\u2069\\ud800-\\udfff]"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def shortened(text: str, most: int) -> str:
    """Cut out the middle of a long text, since the end of an address says whose it is."""
    half = most // 2
    return text if len(text) <= most else f"{text[:half]}…{text[-half:]}"


def percent(probability: float) -> str:
    """A percentage, rounded down so that mail just below a threshold does not seem to reach it."""
    whole = int(100 * probability)
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{whole}%"


def visible(text: str) -> str:
    """Replace control characters, and characters that change the direction of text."""
    return re.sub(_DISGUISING, lambda found: " " if found[0].isspace() else "\ufffd", text)


def judgement(verdict: Verdict) -> str:
    category = f", category {safe(verdict.category)}" if verdict.category else ""
    facts = f"probability {verdict.probability:.4f}, reason {verdict.reason}{category}"
    return f"{coloured(verdict.verdict)} ({facts})"


def while_learning(status: Mapping[str, Any]) -> str:
    """What happens until there are enough lessons, in words; "" once there are enough."""
    needs = " and ".join(f"{count} more {kind}" for kind, count in status["needs"].items() if count)
    if needs and status["starter"]:
        return f"the starter decides most until the filter has learned {needs}"
    return needs and f"every verdict is Unsure until the filter has learned {needs}"


def of_source(name: str, trouble: str) -> str:
    """Of the resolver or a blocklist."""
    return f"{name} is set aside: {trouble}" if trouble else f"{name} answers"


def standing(score: float, good: list[float]) -> str:
    """How a score stands to those of the newest good lessons."""
    if not good:
        return "Too little good mail has been taught to compare it with."
    higher = sum(each >= score for each in good)
    mail = f"the newest {counted(len(good), 'good lesson')} behind this verdict"
    return f"Of {mail}, {f'{higher:,}' if higher else 'none'} scored as high."
