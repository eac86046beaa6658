"""The only entry point to parsing, features, models, the policy and the store.

Every front end, and the public `Filter`, scores and teaches through here, so they cannot disagree.
"""

from spamfilter.engine.engine import Engine
from spamfilter.engine.examining import MailParser
from spamfilter.engine.facts import GTUBE, Mail, Purpose
from spamfilter.engine.scanner import Scan
from spamfilter.engine.senders import patterns
from spamfilter.engine.senders.rules import Rule
from spamfilter.engine.teaching import Teaching, check_label, label_warning
from spamfilter.lookups.findings import MessageBytes
from spamfilter.store.history import SIEVE, Details, Entry, History, Judged, Named, Search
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
from spamfilter.store.watcher_rows import (
    NO_LIFE,
    UNREAD,
    Copy,
    Delivery,
    Presence,
    ReadingState,
    Whereabouts,
)

__all__ = [
    "CHANGES",
    "GTUBE",
    "NO_LIFE",
    "SIEVE",
    "UNREAD",
    "Choice",
    "Copy",
    "Delivery",
    "Details",
    "Engine",
    "Entry",
    "History",
    "Judged",
    "Known",
    "Lesson",
    "Listed",
    "Mail",
    "MailParser",
    "MessageBytes",
    "Named",
    "Note",
    "Origin",
    "Outcome",
    "Presence",
    "Purpose",
    "ReadingState",
    "Rule",
    "Scan",
    "Search",
    "Teaching",
    "WatcherDatabase",
    "Whereabouts",
    "check_label",
    "in_order_of_arrival",
    "label_warning",
    "patterns",
]
