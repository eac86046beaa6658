"""SPF (RFC 7208), as pyspf evaluates it.

The library cannot wait for an answer without blocking. So it runs on the answers that there are,
stops at the first that it lacks, and runs again once that has come.
"""

from typing import Any

import spf

from spamfilter.lookups.findings import NO_ANSWER, Finding, Method
from spamfilter.lookups.resolver import Inquiry, NoAnswerError, Question, Records

MOST_QUESTIONS = 40  # the RFC's ten terms could ask 111, if each had ten mail servers
_LONGEST_RECORD, _LONGEST_TERM = 8_192, 300  # the library's patterns take quadratic time
_VALUES = {
    "A": lambda record: record.address,
    "AAAA": lambda record: record.address,
    "MX": lambda record: (record.preference, record.exchange.to_text(True)),
    "PTR": lambda record: record.target.to_text(True),
    "TXT": lambda record: record.strings,
}


class _UnaskedError(Exception):
    """Its arguments are the question."""


async def check(inquiry: Inquiry, client: str, sender: str, helo: str) -> Finding:
    """A bounce has no sender, and is checked by its greeting (RFC 7208 2.4)."""
    answers: dict[Question, Records | None] = {}
    while True:
        try:
            result = _Evaluation(inquiry, answers, client, sender, helo).check()[0]
        except _UnaskedError as question:
            try:
                answers[question.args] = await inquiry.ask(*question.args)
            except NoAnswerError:
                answers[question.args] = None
            continue
        except Exception:  # the library raises all kinds for an odd record or name
            result = "permerror"
        if result in ("fail", "softfail") and None in answers.values():
            result = NO_ANSWER
        return Finding(Method.SPF, result, sender or helo, client)


def has_record(texts: list[bytes]) -> bool:
    return any(map(spf.RE_SPF.match, texts))


class _Evaluation(spf.query):  # type: ignore[misc]
    def __init__(
        self,
        inquiry: Inquiry,
        answers: dict[Question, Records | None],
        client: str,
        sender: str,
        helo: str,
    ) -> None:
        super().__init__(client, sender, helo)
        self._inquiry = inquiry
        self._answers = answers

    def dns(self, name: str, qtype: str, cnames: object = None, ignore_void: bool = False) -> Any:
        """Every question of the library's comes here, so it never reaches a resolver of its own."""
        question = name, qtype
        if question not in self._answers:
            if len(self._answers) >= MOST_QUESTIONS:
                raise spf.PermError("too many questions")
            if (known := self._inquiry.known(*question)) is None:
                raise _UnaskedError(*question)
            self._answers[question] = known
        if (records := self._answers[question]) is None:
            raise spf.TempError(NO_ANSWER)
        if not (records or ignore_void):
            self.void_lookups += 1
            if self.void_lookups > spf.MAX_VOID_LOOKUPS:  # RFC 7208 4.6.4
                raise spf.PermError("too many names that do not exist")
        return [*map(_VALUES[qtype], records)]

    def dns_spf(self, domain: str) -> str | None:
        record: str | None = super().dns_spf(domain)
        if record and (
            len(record) > _LONGEST_RECORD or max(map(len, record.split())) > _LONGEST_TERM
        ):
            raise spf.PermError("the record is too long")
        return record

    def validated_ptrs(self) -> Any:
        """RFC 7208 5.5: after an error here, the term just does not match."""
        try:
            return super().validated_ptrs()
        except spf.TempError:
            return []

    def get_explanation(self, spec: str) -> None:
        """Nobody reads it, and it would cost a question."""
