"""One message through the proxy: score it, stamp it, pass it on, and say what became of it.

A recipient gets a 2xx reply only if the next hop gave one for that recipient.
"""

import re
import time
from dataclasses import dataclass, field
from email.utils import formatdate
from functools import lru_cache

from spamfilter.mail import headers, stamp
from spamfilter.servers.next_hop import Delivery, Path, Pieces, Reply
from spamfilter.servers.service import Service
from spamfilter.verdict import Verdict

_RECEIVED = re.compile(rb"^Received:", re.I | re.M)
_MOST_HOPS = 100  # RFC 5321 6.3
_MOST_PASSES = 10  # forwarding can bring a message through here a few times
_OUR_HOP = b" (spamfilter) with "
_LOOP = Reply(554, b"5.4.6 Too many hops: this message is in a mail loop")
_SPAM = Reply(550, b"5.7.1 This message was judged to be spam")


@dataclass
class Transaction:
    service: Service
    delivery: Delivery
    sender: Path
    client: dict[str, str]
    is_lmtp: bool
    recipients: list[Path] = field(default_factory=list)

    async def finish(self, head: bytes, rest: list[bytes], trace: str) -> list[Reply]:
        """A reply for each recipient. `trace` is our `Received` field, up to its date."""
        block = head[: headers.end_of(head)]
        if block.count(_OUR_HOP) >= _MOST_PASSES or len(_RECEIVED.findall(block)) >= _MOST_HOPS:
            await self.delivery.reset()
            self.service.refused("smtp", "a mail loop", sender=self.sender.address)
            return [_LOOP] * len(self.recipients)

        users = self._users()
        verdicts = {user: await self.service.judge(head, user) for user in dict.fromkeys(users)}
        copies: dict[Verdict, list[int]] = {}
        for index, user in enumerate(users):
            copies.setdefault(verdicts[user], []).append(index)

        received = f"Received: {trace};\r\n\t{_date(int(time.time()))}\r\n".encode()
        replies: dict[int, Reply] = {}
        for verdict, indexes in copies.items():
            if len(copies) > 1 or self.service.rejects(verdict):
                await self.delivery.reset()
            if self.service.rejects(verdict):
                answers = [_SPAM] * len(indexes)
            else:
                block, body = stamp.pieces(head, verdict.headers, on_wire=True)
                pieces: Pieces = [received, block, body, *rest]
                answers = await self._send(pieces, verdict, indexes, is_begun=len(copies) == 1)
            replies.update(zip(indexes, answers, strict=True))
            size = len(head) + sum(map(len, rest))
            self._report(head, size, verdict, users[indexes[0]], indexes, worst_of(answers))
        return [replies[index] for index in range(len(self.recipients))]

    def _users(self) -> list[str | None]:
        """SMTP carries one stamp, so there mail for several users gets the site's verdict."""
        users: list[str | None] = [self.service.user_for(path.address) for path in self.recipients]
        return users if self.is_lmtp or len(set(users)) == 1 else [None] * len(users)

    async def _send(
        self, pieces: Pieces, verdict: Verdict, indexes: list[int], is_begun: bool
    ) -> list[Reply]:
        is_spam = verdict.verdict == "spam"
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

    def _report(
        self,
        head: bytes,
        size: int,
        verdict: Verdict,
        user: str | None,
        indexes: list[int],
        reply: Reply,
    ) -> None:
        outcome = "delivered" if reply.is_ok else "deferred" if reply.code < 500 else "refused"
        self.service.report(
            "lmtp" if self.is_lmtp else "smtp",
            head,
            verdict,
            user,
            outcome,
            sender=self.sender.address,
            to=",".join(self.recipients[index].address for index in indexes),
            size=size,
            reply=reply.wire().decode(errors="replace"),
        )


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, localtime=True)


def worst_of(replies: list[Reply]) -> Reply:
    """The one reply for SMTP. Trying again may make a duplicate, but never loses a copy."""
    return min(replies, key=lambda reply: (reply.is_ok, reply.code // 100))
