"""One message through the proxy: score it, stamp it, pass it on, and say what became of it.

A recipient gets a 2xx reply only if the next hop gave one for that recipient.
"""

import re
import time
from dataclasses import dataclass, field, replace
from email.utils import formatdate
from functools import lru_cache

from spamfilter.judge import Case
from spamfilter.mail import headers, stamp
from spamfilter.service import Service
from spamfilter.smtp.next_hop import Delivery, Party, Pieces, Reply
from spamfilter.verdict import Envelope, Verdict

_RECEIVED = re.compile(rb"^Received:", re.I | re.M)
_MOST_HOPS = 100  # RFC 5321 6.3
_MOST_PASSES = 10  # forwarding can bring a message through here a few times
_OUR_HOP = b" (spamfilter) with "
_LOOP = Reply(554, b"5.4.6 Too many hops: this message is in a mail loop")  # RFC 3463 3.5
_SPAM = Reply(550, b"5.7.1 This message was judged to be spam")


@dataclass
class Transaction:
    service: Service
    delivery: Delivery
    sender: Party
    client: dict[str, str]  # XFORWARD attributes
    peer: str
    is_lmtp: bool
    recipients: list[Party] = field(default_factory=list)

    async def finish(self, head: bytes, rest: list[bytes], trace: str) -> list[Reply]:
        """A reply for each recipient. `trace` is our `Received` field, up to its date."""
        block = head[: headers.end_of(head)]
        if block.count(_OUR_HOP) >= _MOST_PASSES or len(_RECEIVED.findall(block)) >= _MOST_HOPS:
            await self.delivery.reset()
            self.service.refused("smtp", "a mail loop", sender=self.sender.address)
            return [_LOOP] * len(self.recipients)

        cases = await self._cases(head)
        copies = self._copies(cases)
        received = f"Received: {trace};\r\n\t{_date(int(time.time()))}\r\n".encode()
        replies: dict[int, Reply] = {}
        for case, indexes in copies:
            is_rejected, verdict = self.service.judge.rejects(case), case.verdict
            if len(copies) > 1 or is_rejected:
                await self.delivery.reset()
            if is_rejected:
                answers = [_SPAM] * len(indexes)
            else:
                block, body = stamp.pieces(head, verdict.headers, on_wire=True)
                pieces: Pieces = [received, block, body, *rest]
                answers = await self._send(pieces, verdict, indexes, is_begun=len(copies) == 1)
            replies.update(zip(indexes, answers, strict=True))
            reply, size = worst_of(answers), len(head) + sum(map(len, rest))
            outcome = "delivered" if reply.is_ok else "deferred" if reply.code < 500 else "refused"
            said = reply.wire().decode(errors="replace")
            place = self.service.settings.deliver if reply.is_ok else ""
            # Each user's page shows their own copy.
            by_owner: dict[str, list[Case]] = {}
            for each in dict.fromkeys(index if self.is_lmtp else 0 for index in indexes):
                by_owner.setdefault(cases[each].owner, []).append(cases[each])
            for first, *others in by_owner.values():
                to = tuple(x for each in (first, *others) for x in each.envelope.recipients)
                first = first._replace(envelope=replace(first.envelope, recipients=to))
                self.service.judge.report(first, outcome, place, size=size, reply=said)
        return [replies[index] for index in range(len(self.recipients))]

    async def _cases(self, head: bytes) -> list[Case]:
        """One for each recipient, or one for all. Only LMTP can answer for them apart."""
        addresses = tuple(recipient.address for recipient in self.recipients)
        client = self.client.get("ADDR", self.peer).upper().removeprefix("IPV6:")
        groups = [(address,) for address in addresses] if self.is_lmtp else [addresses]
        queue_id = self.client.get("IDENT", "").strip("[]").removeprefix("UNAVAILABLE")
        envelopes = [Envelope(x, self.sender.address, client, False, queue_id) for x in groups]
        return await self.service.hear("lmtp" if self.is_lmtp else "smtp", head, *envelopes)

    def _copies(self, cases: list[Case]) -> list[tuple[Case, list[int]]]:
        """Each stamp, and the recipients who get it."""
        copies: dict[tuple[Verdict, bool], tuple[Case, list[int]]] = {}
        for index in range(len(self.recipients)):
            case = cases[index if self.is_lmtp else 0]
            copies.setdefault((case.verdict, self.service.judge.rejects(case)), (case, []))[
                1
            ].append(index)
        return list(copies.values())

    async def _send(
        self, pieces: Pieces, verdict: Verdict, indexes: list[int], is_begun: bool
    ) -> list[Reply]:
        is_spam = verdict.to_act_on == "spam"
        if is_begun:
            return await self.delivery.send(pieces, is_spam=is_spam)
        started = await self.delivery.start(self.sender, self.client)
        if not started.is_ok:
            return [started] * len(indexes)
        answers = [await self.delivery.add_recipient(self.recipients[index]) for index in indexes]
        if not any(answer.is_ok for answer in answers):
            return answers
        sent = iter(await self.delivery.send(pieces, is_spam=is_spam))
        return [next(sent) if answer.is_ok else answer for answer in answers]


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, localtime=True)


def worst_of(replies: list[Reply]) -> Reply:
    """The one reply for SMTP. Trying again may make a duplicate, but never loses a copy."""
    return min(replies, key=lambda reply: (reply.is_ok, reply.code // 100))
