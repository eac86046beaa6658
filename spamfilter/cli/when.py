"""A WHEN, as `--since` and `--until` take it."""

import re
import time
from datetime import date, datetime, timedelta

from spamfilter.errors import UsageError

FORMS = "a date, a weekday, today, yesterday, or an age such as 12h or 3d"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_SECONDS = {"m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def moment(text: str | None, otherwise: float) -> float:
    """A day starts at midnight, and a weekday is the last one, which may be today."""
    if not text:
        return otherwise
    word, today = text.strip().lower(), date.today()
    if age := re.fullmatch(r"(\d{1,6}) ?([mhdw])[a-z]*(?: ago)?", word.replace("month", "?")):
        return time.time() - int(age[1]) * _SECONDS[age[2]]
    days = {name: (today.weekday() - number) % 7 for number, name in enumerate(_DAYS)}
    days |= {name[:3]: ago for name, ago in days.items()} | {"today": 0, "yesterday": 1}
    try:
        written = str(today - timedelta(days[word])) if word in days else text.strip()
        return datetime.fromisoformat(written).timestamp()
    except (ValueError, OverflowError):
        examples = "2026-03-01, '2026-03-01 14:30', tuesday, yesterday or 3d"
        raise UsageError(f"{text[:40]!r} is no time; write it like {examples}") from None
