"""The one door to parsing, features, models, the policy and the store.

Every front end, and the public `Filter`, scores and teaches through here, so they cannot disagree.
"""

from spamfilter.engine.engine import Engine
from spamfilter.engine.examining import Lens, Mail, Purpose
from spamfilter.engine.preferences import Rule, pattern_of
from spamfilter.engine.teaching import check_label, label_warning
from spamfilter.store.lessons import (
    CHANGES,
    SITE,
    Choice,
    Known,
    Lesson,
    Listed,
    Origin,
    Outcome,
    in_order_of_arrival,
)
from spamfilter.store.memory import NO_LIFE, UNREAD, Copy, Delivery, Memory, Whereabouts
from spamfilter.store.notes import Note

__all__ = ["CHANGES", "NO_LIFE", "SITE", "UNREAD", "Choice", "Copy", "Delivery", "Engine", "Known",
           "Lens", "Lesson", "Listed", "Mail", "Memory", "Note", "Origin", "Outcome", "Purpose",
           "Rule", "Whereabouts", "check_label", "in_order_of_arrival", "label_warning",
           "pattern_of"]  # fmt: skip
