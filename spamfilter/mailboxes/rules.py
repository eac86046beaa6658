"""What a folder teaches, for maildirs and IMAP alike. No I/O.

The filter learns from what people do. A guess is any program's verdict: ours, another filter's
header, a provider's filing, a mail reader's automatic keyword. A header can make a message a guess,
which only delays its lesson; nothing that a sender writes can make it a person's act.

Rows are ordered by the watcher's own count of its looks, never by the clock.
"""

from spamfilter.mailboxes.folders import ELSEWHERE, INBOX
from spamfilter.mailboxes.seen import Row


def same_as_before(row: Row, copies: list[Row]) -> Row | None:
    """The row that this one merely repeats: its folder came back, or its file was renamed."""
    same = max((x for x in copies if x.folder == row.folder), key=lambda x: x.since, default=None)
    others = [copy for copy in copies if copy.folder != row.folder]
    if same is None or row.is_old:
        return same
    if same.gone:
        has_moved = any(x.since >= same.gone or x.gone > same.gone for x in others)
    else:
        has_moved = any(x.since >= same.since for x in others)
    return None if has_moved else same


def act_of_arrival(row: Row, copies: list[Row]) -> str:
    """The label that a person gave by putting the message here, or nothing."""
    # A sender can send the very same message again, but not give it the same `Received` field.
    earlier = [x for x in copies if x.since < row.since and x.delivery in (None, row.delivery)]
    last = max(earlier, key=lambda copy: copy.since, default=None)
    if last and (marked := act_of_keyword(last, row.keyword)) and row.role == INBOX:
        return marked
    if row.role == "spam":
        if last is None:
            is_marked = row.keyword == "spam"
            return "" if row.is_guess or row.is_delivered or is_marked else "spam"
        is_automatic = row.keyword == "spam" and not last.keyword and not last.is_read
        is_repeat = all(copy.role == "spam" for copy in earlier)
        return "" if is_automatic or is_repeat else "spam"
    if row.role != INBOX:
        return row.role
    if any(copy.role == "spam" and not copy.gone for copy in copies):
        return ""  # a move by COPY is a rescue once the original has gone
    was_in_spam = any(copy.role in ("spam", ELSEWHERE) for copy in earlier)
    return "ham" if was_in_spam or (row.is_signed and not earlier) else ""


def act_of_keyword(before: Row, keyword: str | None) -> str:
    """Thunderbird marks all that it classifies, before anyone has read it."""
    is_new = keyword and before.keyword is not None and keyword != before.keyword
    if not (is_new and (before.keyword or before.is_read)):
        return ""
    return before.role if keyword == "ham" and before.role not in ("spam", INBOX) else keyword or ""


def settled(row: Row, copies: list[Row], *, has_stayed: bool, learns_guesses: bool) -> str:
    """The label of mail that nobody moved, once it has been left in place."""
    if not has_stayed:
        return ""
    if row.role == "spam":
        return "spam" if learns_guesses and not row.is_ours and row.keyword != "ham" else ""
    is_disputed = row.keyword == "spam" or any(x.role == "spam" and not x.gone for x in copies)
    return "ham" if row.role == INBOX and row.is_read and not is_disputed else ""
