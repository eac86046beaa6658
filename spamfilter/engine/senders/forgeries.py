"""Whether mail that proved nothing is forged, or only came by a way that breaks the proof.

It is forged if its domain asks for that, if it is the owner's own domain and that normally passes,
or if its sender's real mail passes. A route that a person has confirmed excuses all three. An
excuse that a forger could make leaves the mail Unsure at best: a route that has only been seen, or
for the third, the signs of a list or a forwarder.
"""

from collections.abc import Sequence
from typing import NamedTuple

from spamfilter.engine.facts import Mail
from spamfilter.engine.policy import A_RECORD, SenderFacts
from spamfilter.engine.senders import routes
from spamfilter.engine.senders.own_addresses import OwnAddresses
from spamfilter.lookups.findings import Check, Method, SenderProof
from spamfilter.store.ledger import Ledger
from spamfilter.verdict import Envelope


class Forgeries(NamedTuple):
    ledger: Ledger
    owners: Sequence[str]
    own: OwnAddresses
    envelope: Envelope

    def added_to(self, known: SenderFacts, mail: Mail, proof: SenderProof) -> SenderFacts:
        """`known` has the sender's record."""
        route = mail.route(self.envelope)
        usual = routes.usual(self.ledger, self.owners, mail, route, proof)
        # Anyone can write a list's header. Where we have asked, some domain must answer for it.
        has_asked = any(each.method is Method.SPF for each in mail.findings or ())
        is_credible = route.is_readdressed or bool(proof.parties) or not has_asked
        is_relayed = usual.is_seen or (route.is_relayed and is_credible)
        is_unusual = proof.is_checkable and not known.failures
        is_unlike_them = is_unusual and known.passes >= A_RECORD
        lead = self._lead_of_passes(mail, proof.domain) if is_unusual and route.client else -1
        is_ruled_out = proof.is_strict or lead > 0 or (is_unlike_them and not is_relayed)
        is_forged = is_ruled_out and not usual.is_seen
        is_doubtful = is_unlike_them or (lead == 0 and proof.is_denied)
        is_doubtful |= len(mail.author.addresses) > 1  # a reader shows one of them
        return known._replace(
            check=Check.FAIL if is_forged else known.check,
            is_forged=is_forged,
            is_suspect=has_asked and (is_ruled_out or is_doubtful) and not usual.is_confirmed,
            is_relayed=is_relayed,
            is_usual_relay=usual.is_relay,
            is_stranger=known.is_stranger and not route.is_relayed,
        )

    def _lead_of_passes(self, mail: Mail, domain: str) -> int:
        """How many more of its addresses have passed than failed; -1 if it is not the owner's."""
        claimed = self.own.claimed(mail, self.envelope.recipients, f"postmaster@{domain}")
        if not (patterns := [pattern for pattern in claimed if pattern[0] == "@"]):
            return -1
        passed, failed = routes.record_of(self.ledger, self.owners, domain)
        return max(passed, int(bool(self.own.sent_from(patterns)))) - failed
