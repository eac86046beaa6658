"""DNS blocklists (RFC 5782): what their answers mean, and whether each is fit to be asked."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from ipaddress import ip_address

from spamfilter.lookups.findings import CLEAR, LISTED, Finding, Method
from spamfilter.lookups.resolver import Inquiry, NoAnswerError
from spamfilter.system import logs

_EVERY, _AFTER_SILENCE = 3_600, 60  # seconds between probes
_KEY = re.compile(r"[a-z0-9]{20,}\.")  # a subscriber's, which must not reach a header or a log
# Of the last number in an answer, whether it reports spam. Other codes are for hosts and domains
# that are only doubtful, or were broken into.
_CODES: dict[str, Callable[[int], object]] = {
    **dict.fromkeys(("zen.spamhaus.org", "zen.dq.spamhaus.net"), lambda code: 2 <= code <= 11),
    **dict.fromkeys(("dbl.spamhaus.org", "dbl.dq.spamhaus.net"), lambda code: 2 <= code <= 99),
    **dict.fromkeys(
        ("bl.spamcop.net", "b.barracudacentral.org", "psbl.surriel.com"), lambda code: code == 2
    ),
    "bl.mailspike.net": lambda code: code in (2, 10, 11, 12),
    "multi.uribl.com": lambda code: code & 2,
    "multi.surbl.org": lambda code: code & (8 | 16 | 64 | 128),
}
_TEST_NAMES = {"multi.uribl.com": "test.uribl.com", "multi.surbl.org": "test.surbl.org"}
_REFUSED = (
    "it refuses our resolver, as lists do public and busy ones; run your own, such as Unbound, "
    "and set dns to its address"
)
_REWRITTEN = (
    "the resolver invents answers; run your own, such as Unbound, and set dns to its address"
)
_SILENT = "it does not answer; check its name, and that the resolver can reach it"
_EMPTY = "it does not list its own test entry; check its name, and that it is a list of this kind"
_FULL = "it lists everything, as a list does that has closed; take it out of the settings"


class _NoListingError(NoAnswerError):
    """An answer that is neither yes nor no. Its argument is the cause, with the remedy."""


class Blocklist:
    def __init__(self, zone: str, method: Method) -> None:
        self._zone = zone.lower().strip(".")
        self.name = self._zone[key.end() :] if (key := _KEY.match(self._zone)) else self._zone
        self.trouble = ""  # why it is set aside, with the remedy
        self._method = method
        self._next_probe = 0.0

    async def check(self, inquiry: Inquiry, subjects: Sequence[str]) -> Finding | None:
        """The first of these addresses or domains that is listed. None if that is not known."""
        is_due = time.monotonic() >= self._next_probe
        if self.trouble and not is_due:
            return None
        asked = [self._codes(inquiry, subject) for subject in subjects]
        probe = [self.probe(inquiry)] if is_due else []
        before = self.trouble
        answers = await asyncio.gather(*asked, *probe, return_exceptions=True)
        if self.trouble != before:
            now = f"is set aside: {self.trouble}" if self.trouble else "answers again"
            logs.warning(f"the blocklist {self.name} {now}")
        if self.trouble:
            return None
        for subject, codes in zip(subjects, answers, strict=False):
            if isinstance(codes, list) and any(map(_CODES.get(self.name, bool), codes)):
                return Finding(self._method, LISTED, subject, self.name)
        is_unknown = any(isinstance(answer, BaseException) for answer in answers)
        return None if is_unknown else Finding(self._method, CLEAR, "", self.name)

    async def probe(self, inquiry: Inquiry) -> None:
        """RFC 5782 5: every list has one entry for tests, and one that it never lists."""
        never, *tests = "127.0.0.1", "127.0.0.2"
        if self._method is Method.DOMAIN:
            never, *tests = filter(None, ["invalid", "test", _TEST_NAMES.get(self.name)])
        asked = (self._codes(inquiry, subject) for subject in (never, *tests))
        answers = await asyncio.gather(*asked, return_exceptions=True)
        errors = [answer for answer in answers if isinstance(answer, BaseException)]
        trouble = _FULL if answers[0] else "" if any(answers[1:]) else _EMPTY
        if errors:
            trouble = next((x.args[0] for x in errors if isinstance(x, _NoListingError)), _SILENT)
        self.trouble = trouble
        self._next_probe = time.monotonic() + (_AFTER_SILENCE if trouble == _SILENT else _EVERY)

    async def _codes(self, inquiry: Inquiry, subject: str) -> list[int]:
        if self._method is Method.HOST:
            subject = ip_address(subject).reverse_pointer.rsplit(".", 2)[0]
        answers = [x.address for x in await inquiry.ask(f"{subject}.{self._zone}", "A")]
        if not all(answer.startswith("127.") for answer in answers):
            raise _NoListingError(_REWRITTEN)
        codes = [int(answer.rpartition(".")[2]) for answer in answers]
        if any(x.startswith("127.255.255.") for x in answers) or {1, 255}.intersection(codes):
            raise _NoListingError(_REFUSED)
        return codes
