"""One message through the proxy: score it, stamp it, pass it on, and say what became of it.

A recipient gets a 2xx reply only if the next hop gave one for that recipient.
"""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from email.utils import formatdate
from functools import lru_cache, partial

from spamfilter.config.owners import Owner
from spamfilter.engine import MessageBytes, Scan
from spamfilter.listeners.proxy.maildirs import MaildirDelivery
from spamfilter.listeners.proxy.next_hop import Party, Pieces, Reply, Stamping
from spamfilter.listeners.proxy.proxy import Delivery
from spamfilter.listeners.proxy.relay import Relay
from spamfilter.listeners.service import Service
from spamfilter.mail import headers, stamp
from spamfilter.verdict import Envelope, Reason, Verdict

_RECEIVED = re.compile(rb"^Received:", re.I | re.M)
_QUEUED = re.compile(r"(?:queued as |\bid=)([\w-]{1,40})")  # as Postfix and Exim answer
_MOST_HOPS = 100  # RFC 5321 6.3
_MOST_PASSES = 10  # forwarding can bring a message through here a few times
_OUR_HOP = b" (spamfilter) with "
_LOOP = Reply(554, b"5.4.6 Too many hops: this message is in a mail loop")  # RFC 3463 3.5
_SPAM = Reply(550, b"5.7.1 This message was judged to be spam")
# With these reasons, equal scores make equal stamps.
_ALIKE_FOR_ALL = Reason.MODEL, Reason.STARTER, Reason.LEARNING, Reason.ERROR, Reason.GTUBE


@dataclass
class Transaction:
    service: Service
    delivery: Delivery
    sender: Party
    client: dict[str, str]  # XFORWARD attributes
    peer: str
    helo: str  # the peer's
    is_lmtp: bool
    recipients: list[Party] = field(default_factory=list)
    _size: int = 0

    async def finish(self, head: bytes, rest: list[bytes], trace: str) -> list[Reply]:
        """A reply for each recipient. `trace` is our `Received` field, up to its date."""
        block = head[: headers.end_of(head)]
        if block.count(_OUR_HOP) >= _MOST_PASSES or len(_RECEIVED.findall(block)) >= _MOST_HOPS:
            await self.delivery.reset()
            self.service.refused("smtp", "a mail loop", sender=self.sender.address)
            return [_LOOP] * len(self.recipients)

        received = f"Received: {trace};\r\n\t{_date(int(time.time()))}\r\n".encode()
        self._size = len(head) + sum(map(len, rest))

        def stamped(verdict: Verdict) -> Pieces:
            return [received, *stamp.pieces(head, verdict.headers, on_wire=True), *rest]

        text = MessageBytes([head, *rest])
        if isinstance(self.delivery, MaildirDelivery):
            return await self._deliver(self.delivery, text, stamped)
        return await self._relay(self.delivery, text, stamped)

    async def _deliver(
        self, last: MaildirDelivery, text: MessageBytes, stamped: Stamping
    ) -> list[Reply]:
        """Store a copy for each person, with their verdict. One reply cannot refuse only some."""
        mailboxes, replies = last.mailboxes, dict[str, Reply]()
        scans = await self._scan(text, [(x.addresses, owner) for owner, x in mailboxes.items()])
        is_unwanted = all(map(self.service.reporter.rejects, scans))
        scan_of = dict(zip(mailboxes, scans, strict=True))
        for owners in last.sharing_a_reply() if self.is_lmtp else [[*mailboxes]]:
            verdicts = {owner: scan_of[owner].verdict for owner in owners}
            reply = _SPAM if is_unwanted else await last.deliver(verdicts, stamped)
            for owner in owners:
                self._report(scan_of[owner], reply, mailboxes[owner].maildir if reply.is_ok else "")
                replies |= dict.fromkeys(mailboxes[owner].addresses, reply)
        return [replies[recipient.address] for recipient in self.recipients]

    async def _relay(self, relay: Relay, text: MessageBytes, stamped: Stamping) -> list[Reply]:
        """Relay the message. Stamps can differ only over LMTP, which answers each recipient."""
        addresses = [recipient.address for recipient in self.recipients]
        groups = [[address] for address in addresses] if self.is_lmtp else [addresses]
        scans = await self._scan(text, [(group, None) for group in groups])
        copies, replies = self._copies(scans), dict[int, Reply]()
        for scan, indexes in copies:
            by_owner: dict[object, list[Scan]] = {}
            for each in dict.fromkeys(index if self.is_lmtp else 0 for index in indexes):
                whose = each if scans[each].each else scans[each].owner
                by_owner.setdefault(whose, []).append(scans[each])
            is_rejected = self.service.reporter.rejects(scan)
            if len(copies) > 1 or is_rejected:
                await relay.reset()
            if is_rejected:
                answers = [_SPAM] * len(indexes)
            else:
                verdict = scan.verdict if len(by_owner) == 1 else replace(scan.verdict, user=None)
                answers = await self._send(relay, stamped(verdict), indexes, len(copies) == 1)
            replies.update(zip(indexes, answers, strict=True))
            for first, *others in by_owner.values():  # each user's page shows their own copy
                to = tuple(x for each in (first, *others) for x in each.envelope.recipients)
                first = first._replace(envelope=replace(first.envelope, recipients=to))
                self._report(first, worst_of(answers))
        return [replies[index] for index in range(len(self.recipients))]

    async def _scan(
        self, text: MessageBytes, groups: Iterable[tuple[list[str], Owner | None]]
    ) -> list[Scan]:
        client = self.client.get("ADDR", self.peer).upper().removeprefix("IPV6:")
        queue_id = self.client.get("IDENT", "").strip("[]").removeprefix("UNAVAILABLE")
        is_named = "ADDR" in self.client
        is_direct = not (is_named or self.is_lmtp) and self.service.is_open_to_all
        helo = self.client.get("HELO", self.helo if is_direct else "").removeprefix("[UNAVAILABLE]")
        envelope = partial(
            Envelope, helo=helo, is_direct=is_direct, is_from_ours=not (is_named or is_direct)
        )
        envelopes = (envelope((*x,), self.sender.address, client, queue_id, y) for x, y in groups)
        return await self.service.scan(text, *envelopes)

    def _report(self, scan: Scan, reply: Reply, place: str = "") -> None:
        outcome = "delivered" if reply.is_ok else "deferred" if reply.code < 500 else "refused"
        said = reply.wire().decode(errors="replace")
        queued_as = "".join(_QUEUED.findall(said)[:1])
        door = "lmtp" if self.is_lmtp else "smtp"
        self.service.reporter.report(
            door, scan, outcome, place, queued_as, size=self._size, reply=said
        )

    def _copies(self, scans: list[Scan]) -> list[tuple[Scan, list[int]]]:
        """Each stamp, and the recipients who get it."""
        copies: dict[object, tuple[Scan, list[int]]] = {}
        for index in range(len(self.recipients)):
            scan = scans[index if self.is_lmtp else 0]
            whose = None if scan.verdict.reason in _ALIKE_FOR_ALL else scan.owner
            key = scan.verdict, self.service.reporter.rejects(scan), whose
            copies.setdefault(key, (scan, []))[1].append(index)
        return list(copies.values())

    async def _send(
        self, relay: Relay, pieces: Pieces, indexes: list[int], is_begun: bool
    ) -> list[Reply]:
        if is_begun:
            return await relay.send(pieces)
        started = await relay.start(self.sender, self.client)
        if not started.is_ok:
            return [started] * len(indexes)
        answers = [await relay.add_recipient(self.recipients[index]) for index in indexes]
        if not any(answer.is_ok for answer in answers):
            return answers
        sent = iter(await relay.send(pieces))
        return [next(sent) if answer.is_ok else answer for answer in answers]


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, localtime=True)


def worst_of(replies: list[Reply]) -> Reply:
    """Pick SMTP's single reply. A retry may make a duplicate, but never loses a copy."""
    return min(replies, key=lambda reply: (reply.is_ok, reply.code // 100))
