"""What a folder teaches. The filter must never learn from its own guesses."""

from typing import NamedTuple

from spamfilter.engine import Known, Origin

INBOX = ""  # the role of an inbox; any other folder's role is its label


class Sighting(NamedTuple):
    role: str
    is_guess: bool  # stamped Yes, or moved to Junk by us
    is_read: bool
    has_settled: bool  # it has stayed for `settle_days`
    is_also_in_spam: bool
    known: Known | None  # what the ledger says


def lesson_of(seen: Sighting) -> tuple[str, Origin] | None:
    """The label and origin to teach now, or None while there is nothing to learn."""
    taught = seen.known.label if seen.known else None
    if seen.role == "spam":
        # A message that was rescued and is back here was put here by a person.
        is_back = seen.known and taught not in (None, "spam") and seen.known.origin == "sorted"
        if not seen.is_guess or is_back:
            return "spam", "sorted"
        return ("spam", "left") if seen.has_settled else None
    if seen.role != INBOX:
        return seen.role, "sorted"
    if seen.is_also_in_spam:
        return None
    if taught == "spam" or (seen.is_guess and taught is None):
        return "ham", "sorted"
    return ("ham", "left") if seen.is_read and seen.has_settled else None


def role_of(folder_role: str, keywords: list[str]) -> str:
    """A mail reader's Junk button may set a keyword and leave the message where it is."""
    marks = {keyword.lower().lstrip("$") for keyword in keywords}
    is_junk, is_not = "junk" in marks, bool(marks & {"nonjunk", "notjunk"})
    if is_junk == is_not:
        return folder_role
    if is_junk:
        return "spam"
    return "ham" if folder_role in ("spam", INBOX) else folder_role
