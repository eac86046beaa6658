"""What other filters wrote in a message. Any of it may be the sender's own invention."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from spamfilter.mail import regexes
from spamfilter.mail.headers import Field
from spamfilter.mail.message import Message

_YES_OR_NO = regexes.lazy(rb"\s*(?:(yes|true|spam)|no|false|ham|unsure)\b", re.I)
_RSPAMD_RESULT = regexes.lazy(rb"\s*\w+: (?:(True)|False)")
_RSPAMD_ACTION = regexes.lazy(rb"\s*(?:(add header|rewrite subject|reject)|\w)")
_FIELDS = {
    b"x-bogosity": ("bogofilter", _YES_OR_NO),
    b"x-rspamd-action": ("Rspamd", _RSPAMD_ACTION),
    b"x-spamd-result": ("Rspamd", _RSPAMD_RESULT),
    b"x-spam-flag": ("SpamAssassin", _YES_OR_NO),
    b"x-spam-status": ("SpamAssassin", _YES_OR_NO),
    b"x-spam": ("Rspamd", _YES_OR_NO),
    b"x-spam-action": ("Rspamd", _RSPAMD_ACTION),
    b"x-dspam-result": ("DSPAM", regexes.lazy(rb"\s*(?:(Spam)|\w)")),
    b"x-ms-exchange-organization-scl": ("Exchange", regexes.lazy(rb"\s*(?:([5-9])|[-\d])")),
}
_RENAMED_TOO = {prefix + name[2:]: name for name in _FIELDS for prefix in (b"x-", b"x-old-")}
_TAGGED = regexes.lazy(rb"\s*[*\[{(]+\s*(?:\w+ )?spam\b", re.I)
_OUR_STAMP = regexes.lazy(
    rb" x-spam(?: x-spam-flag)? x-spam-status x-spam-level x-spam-probability"
)
_AFTER_THE_SENDER = (
    *b"x-spam x-old-spam x-rspamd x-virus x-bogosity x-dspam x-scanned x-ms-".split(),
    *b"authentication- arc- dkim-".split(),
    *b"status x-status x-keywords x-uid x-tuid x-mozilla content-length lines".split(),  # readers'
)
_OVERWRITING = "SpamAssassin", "bogofilter"  # they replace a sender's fields, perhaps in place
_NEARLY_ALL = 0.9
_TAG = "a subject tag"
TOP, WITHIN, END = "top", "within", "end"


class PeerMark(NamedTuple):
    writer: str  # the filter that uses such a field
    place: str  # among the fields. A filter writes above the sender's or, as a milter, after them.
    is_spam: bool


def marks(message: Message, hops_above: int = 0, *, were_renamed: bool = False) -> list[PeerMark]:
    """Other filters' verdicts. `hops_above` are our own server's `Received` fields."""
    fields = _less_our_stamps(message.fields)
    hops = [at for at, (name, _) in enumerate(fields) if name == b"received"][:hops_above]
    top, end = hops[-1] if hops else _added(fields), len(fields) - _added(fields[::-1])
    found = [PeerMark(_TAG, WITHIN, True)] if _is_tagged(message) else []
    for at, (name, value) in enumerate(fields):
        if said := _said(_RENAMED_TOO.get(name, name) if were_renamed else name, value):
            place = TOP if at < top else END if at >= end else WITHIN
            found.append(PeerMark(said[0], place, said[1]))
    return [*dict.fromkeys(found)]


def has_marks(message: Message) -> bool:
    return not message.first.keys().isdisjoint(_RENAMED_TOO) or _is_tagged(message)


def is_flagged(message: Message) -> bool:
    """Whether any filter, ours too, seems to have called it spam."""
    said = (_said(_RENAMED_TOO[x], message.first[x]) for x in message.first.keys() & _RENAMED_TOO)
    return any(each and each[1] for each in said) or _is_tagged(message)


def calls_it_spam(found: list[PeerMark], peer: str) -> bool:
    """Whether this filter on our own server says so. To forge that would gain a sender nothing."""
    writers = {peer, "spamassassin"}  # Rspamd can also write SpamAssassin's fields
    return any(x.is_spam and x.place != WITHIN and x.writer.lower() in writers for x in found)


def usual(messages: Sequence[Sequence[PeerMark]]) -> PeerMark | None:
    """The old filter, among senders' marks, and the place where it writes.

    It is one that marks nearly all the mail above or after the sender's fields, or else the one
    that most often says spam. Within those fields, only one that marks nearly all can be it.
    """
    most = _NEARLY_ALL * len(messages)
    anywhere = Counter(x for marks in messages for x in {y.writer for y in marks})
    apart = Counter(x for marks in messages for x in {y.writer for y in marks if y.place != WITHIN})
    every = Counter(x for marks in messages for x in {y._replace(is_spam=True) for y in marks})
    spam = Counter(x for marks in messages for x in marks if x.is_spam)
    likely = (x for x in every if anywhere[x.writer] >= most or (spam[x] and x.place != WITHIN))
    return max(likely, key=lambda x: (apart[x.writer] >= most, spam[x], every[x], x), default=None)


def verdict_of(old: PeerMark, marks: Sequence[PeerMark]) -> bool | None:
    """Whether the filter that `usual` found called this message spam; None if it did not say."""
    its = [x for x in marks if x.writer == old.writer]
    its = [x for x in its if x.place == old.place] or (its if old.writer in _OVERWRITING else [])
    return any(x.is_spam for x in its) if its else None


def _said(name: bytes, value: bytes) -> tuple[str, bool] | None:
    said = _FIELDS[name][1].match(value) if name in _FIELDS else None
    return (_FIELDS[name][0], bool(said[1])) if said else None


def _is_tagged(message: Message) -> bool:
    return bool(_TAGGED.match(message.first.get(b"subject", b"")))


def _less_our_stamps(fields: list[Field]) -> list[Field]:
    """A stamp shares names with other filters' fields, and is known by their order."""
    ours = set[int]()
    for at in (at for at, (name, _) in enumerate(fields) if name == b"x-spam"):
        if stamp := _OUR_STAMP.match(b"".join(b" " + name for name, _ in fields[at : at + 5])):
            ours.update(range(at, at + stamp[0].count(b" ")))
    return [field for at, field in enumerate(fields) if at not in ours]


def _added(fields: list[Field]) -> int:
    """How many of the first fields are of kinds that are added after a message is written."""
    return len([*takewhile(lambda field: field[0].startswith(_AFTER_THE_SENDER), fields)])
