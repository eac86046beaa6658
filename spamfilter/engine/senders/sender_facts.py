"""Looking up what the ledger knows of a message's sender.

    rule:PATTERN    "allow" or "block"; see patterns.py

sent.py, routes.py and own_addresses.py describe the other notes. A look-up is a few steps through
indexes, however many notes there are.
"""

import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from spamfilter.config.addresses import is_in
from spamfilter.config.directory import Directory
from spamfilter.config.owners import SITE, Owner
from spamfilter.config.settings import Settings
from spamfilter.engine.facts import Mail
from spamfilter.engine.lookups import Lookups
from spamfilter.engine.policy import SenderFacts
from spamfilter.engine.senders import patterns, rules, sent
from spamfilter.engine.senders.own_addresses import OwnAddresses
from spamfilter.features import checks, senders
from spamfilter.features.senders import digest
from spamfilter.lookups.findings import (
    LISTED,
    Check,
    Findings,
    SenderProof,
    of_witnesses,
    proof_of,
)
from spamfilter.mail import people, reports
from spamfilter.models.explanation import Term
from spamfilter.store import notes
from spamfilter.store.ledger import Ledger
from spamfilter.store.notes import Note
from spamfilter.verdict import Envelope

_RECENT = 30 * 86_400  # seconds; an old Message-ID has had time to leak
Found = dict[tuple[str, str], Note]  # by owner and key


class SenderLookup:
    """Looks up facts about senders, for one owner and envelope at one moment."""

    def __init__(
        self,
        ledger: Ledger,
        settings: Settings,
        directory: Directory,
        lookups: Lookups,
        owner: Owner,
        envelope: Envelope,
    ) -> None:
        self._ledger = ledger
        self._owners = [SITE] if owner.is_site else [owner, SITE]
        self._own = OwnAddresses(ledger, directory, owner)
        self._lookups = lookups
        self._envelope = envelope
        self._trusted = tuple(reports.names_in(settings.trusted_authserv))
        self._is_exempt = _is_exempt(settings, envelope)
        self._kinds = notes.kinds(ledger, ("rule", "threshold", "to", "sent"))

    def own_thresholds(self) -> dict[str, float]:
        has_any = "threshold" in self._kinds
        return rules.thresholds_of(self._ledger, self._owners[0]) if has_any else {}

    def facts(self, mail: Mail) -> SenderFacts:
        is_in_stamp = self._envelope.is_in_stamp
        is_exempt = mail.was_exempt(self._owners[0]) if is_in_stamp else self._is_exempt
        known = SenderFacts(is_exempt, mail.has_gtube, mail.is_digest, bool(mail.program))
        if not (self._kinds or self._trusted or mail.findings or mail.program):
            return known
        sender, thread = mail.author, mail.thread
        findings, proof = self._checked(mail)
        covering = [patterns.matching(x, mail.list_id) for x in sender.addresses[:5] or [""]]
        own = digest(sender.address)
        replies = [sent.reply_key(each, sender.address) for each in thread]
        written = sent.keys_of_correspondent(sender.whole_address)
        keys = [*written, *replies]
        if "rule" in self._kinds:
            keys += [f"rule:{pattern}" for some in covering for pattern in some]
        found = self._find(keys)
        written_to = max((n.time for n in found.values() if n.key in written), default=0)
        known = known._replace(
            findings=findings,
            check=proof.check,
            is_reply=any(key in replies for _, key in found),
            written_to=written_to,
        )
        known = self._with_answers(known, mail) if "sent" in self._kinds else known
        if own and (proof.check or written_to or known.answers or mail.program):
            known = self._with_record(known, sender)
        listed = [each for each in findings if each.result == LISTED]
        if proof.is_checkable or listed or known.is_stranger or sender.addresses[1:]:
            from spamfilter.engine.senders.forgeries import Forgeries  # most mail is spared it

            forgeries = Forgeries(self._ledger, self._owners, self._own, self._envelope)
            known = forgeries.added_to(known, mail, proof)
        if listed:
            known = known._replace(listings=self._lookups.witnesses.weights(self._ledger, listed))
        known = self._with_rules(known, mail, sender, [self._said(found, x) for x in covering])
        if own and "to" in self._kinds and not (written_to or known.rule or known.passes):
            imitates = tuple(self._imitations(sender, own))
            # A look-alike domain gets no credit for answering: a hijacker knows the Message-IDs.
            known = known._replace(
                imitates=imitates, answers=0 if Term.LOOKALIKE in imitates else known.answers
            )
        return known

    def _checked(self, mail: Mail) -> tuple[Findings, SenderProof]:
        """Where the two differ, a trusted server beats us: it saw the message before we did."""
        sender, ours, hides_hop = mail.author, mail.findings or (), self._envelope.hides_hop
        theirs = checks.vouched(sender.reports, self._trusted, sender.domain, hides_hop=hides_hop)
        own, other = proof_of(ours, sender.domain), proof_of(theirs, sender.domain)
        if ours and other.check in (Check.UNKNOWN, own.check):
            return ours, own
        return (*theirs, *of_witnesses(ours)), other

    def _said(self, found: Found, covering: list[str]) -> list[rules.Rule]:
        return rules.ranked(found, self._owners, covering) if "rule" in self._kinds else []

    def _with_rules(
        self, known: SenderFacts, mail: Mail, sender: senders.Sender, said: list[list[rules.Rule]]
    ) -> SenderFacts:
        """Apply the first rule that holds. `said` has those for each From address, in rank."""
        claimed = set[str]()
        if sender.address and (said[0] or known.written_to):
            claimed = self._own.claimed(mail, self._envelope.recipients, sender.address)
        claims_own_address = not claimed.isdisjoint([sender.address, f"@{sender.domain}"])

        def holds(rule: rules.Rule) -> bool:
            if rule.action == "block" or rule.pattern.startswith(patterns.LIST):
                return True  # lists often break DMARC, and their rules do not depend on From
            is_own_domain = rule.pattern[0] == "@" and (
                claims_own_address or rule.pattern in claimed
            )
            if is_own_domain or sender.address in claimed:
                return known.check is Check.PASS
            return bool(sender.address) and known.check is not Check.FAIL

        known = known._replace(claims_own_address=claims_own_address)
        firsts = [x for some in said for x in islice(filter(holds, some), 1)]
        rule = max(firsts, key=lambda x: x.action == "block", default=None)
        return known._replace(rule=rule.action, ruled_by=rule.name) if rule else known

    def _with_answers(self, known: SenderFacts, mail: Mail) -> SenderFacts:
        if mail.is_of_a_list:
            return known
        if self._envelope.sender == "" or mail.is_report:
            return known._replace(is_bounce=bool(self._sent(mail.thread + mail.quoted)))
        when = self._sent(mail.thread)
        # On arrival the top `Received` may be the sender's own, with any time in it.
        now = (when and not self._envelope.recipients and mail.arrival) or time.time()
        return known._replace(answers=when if now - when < _RECENT else 0)

    def _sent(self, message_ids: list[str]) -> float:
        return sent.latest_private(self._ledger, self._owners, message_ids)

    def _find(self, keys: list[str]) -> Found:
        found = notes.find(self._ledger, self._owners, keys) if self._kinds else ()
        return {(note.owner, note.key): note for note in found}

    def _with_record(self, known: SenderFacts, sender: senders.Sender) -> SenderFacts:
        """Only what people did gives trust or takes it. A weak lesson can only excuse."""
        good, spam, failures, writers = [], [], 0, set()
        for lesson in self._ledger.from_sender(self._owners, digest(sender.address)):
            check, writer = checks.unpacked(lesson.checks, self._trusted)
            if lesson.label != "spam":
                writers.add(writer)
                failures += check in (Check.FAIL, Check.NONE)
                good += [(writer, lesson.name)] if check == Check.PASS and lesson.is_an_act else []
            elif lesson.is_an_act and check in (Check.PASS, Check.UNKNOWN):  # else it was forged
                spam.append((writer, lesson.decided))
        writer, name = digest(sender.writer), senders.name_digest(sender.name)
        own_spam = [when for whose, when in spam if whose in ("", writer)]
        is_an_alias = sender.writer == sender.whole_address  # each detail is another sender
        return known._replace(
            passes=len(good),
            failures=failures,
            last_spam=max(own_spam if is_an_alias else [when for _, when in spam], default=0),
            has_brought_spam=bool(spam),
            has_good_mail=bool(writers),
            is_familiar=(writer, name) in good and not own_spam,
            is_stranger=bool(writer and writers and writer not in writers),
        )

    def _imitations(self, sender: senders.Sender, own: str) -> Iterator[Term]:
        name = senders.name_digest(sender.name)
        namesakes = self._ledger.senders_named(self._owners, name) if name else []
        if own in namesakes:
            return
        by_name = [f"like:{name}", *(f"to:{other}" for other in namesakes)]
        by_domain = _domain_keys(people.domain_of(sender.address))
        found = {note.key: note.value for note in self._find([*by_name, *by_domain]).values()}
        is_named = any(key in found for key in by_name)
        is_near = found.get(by_domain[0]) != "domain" and any(key in found for key in by_domain)
        if not (is_named or is_near):
            return
        if any(x.label != "spam" for x in self._ledger.from_sender(self._owners, own)):
            return
        if is_named:
            yield Term.NAMESAKE
        if is_near:
            yield Term.LOOKALIKE


def is_always_accepted(settings: Settings, recipient: str) -> bool:
    """RFC 5321 4.5.1 and RFC 2142: people must be able to report trouble, and spam itself."""
    local = people.without_detail(recipient.casefold()).partition("@")[0]
    return local in ("postmaster", "abuse") or _is_exempt(settings, Envelope((recipient,)))


@lru_cache(maxsize=4_096)
def _domain_keys(domain: str) -> list[str]:
    return [f"like:{digest(each)}" for each in senders.neighbours(domain)]


def _is_exempt(settings: Settings, envelope: Envelope) -> bool:
    if settings.exempt_recipients and envelope.recipients:
        exempt = {*map(people.canonical, settings.exempt_recipients)}
        covering = (patterns.matching(people.canonical(x)) for x in envelope.recipients)
        if all(exempt.intersection(some) for some in covering):
            return True
    return bool(settings.exempt_clients) and is_in(envelope.client, settings.exempt_clients)
