"""The only entry point to parsing, features, models, the policy and the store.

Every front end, and the public `Filter`, scores and teaches through here, so they cannot disagree.
"""

from spamfilter.engine.engine import Engine
from spamfilter.engine.examining import Mail, MailParser, Purpose
from spamfilter.engine.senders import patterns
from spamfilter.engine.senders.rules import Rule
from spamfilter.engine.senders.sender_facts import GTUBE, is_always_accepted
from spamfilter.engine.teaching import Teaching, check_label, label_warning
from spamfilter.store.history import SIEVE, Entry, History, Search
from spamfilter.store.lessons import (
    CHANGES,
    Choice,
    Known,
    Lesson,
    Listed,
    Origin,
    Outcome,
    in_order_of_arrival,
)
from spamfilter.store.notes import Note
from spamfilter.store.watcher_database import WatcherDatabase
from spamfilter.store.watcher_rows import NO_LIFE, UNREAD, Copy, Delivery, Whereabouts

__all__ = [
    "CHANGES",
    "GTUBE",
    "NO_LIFE",
    "SIEVE",
    "UNREAD",
    "Choice",
    "Copy",
    "Delivery",
    "Engine",
    "Entry",
    "History",
    "Known",
    "Lesson",
    "Listed",
    "Mail",
    "MailParser",
    "Note",
    "Origin",
    "Outcome",
    "Purpose",
    "Rule",
    "Search",
    "Teaching",
    "WatcherDatabase",
    "Whereabouts",
    "check_label",
    "in_order_of_arrival",
    "is_always_accepted",
    "label_warning",
    "patterns",
]  # fmt: skip
