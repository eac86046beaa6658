"""The one door to parsing, features, models, the policy and the store.

Every front end, and the public `Filter`, scores and teaches through here, so they cannot disagree.
"""

from spamfilter.engine.engine import Engine, check_label
from spamfilter.engine.examining import Mail, Purpose
from spamfilter.store.lessons import CHANGES, SITE, Known, Lesson, Origin, Outcome
from spamfilter.store.lessons import in_order_of_arrival as in_order_of_arrival

__all__ = ["CHANGES", "SITE", "Engine", "Known", "Lesson", "Mail", "Origin", "Outcome", "Purpose",
           "check_label"]  # fmt: skip
