"""Whether mail that proved nothing is forged, or only came by a way that breaks the proof.

It is forged if its domain asks for that, or if its sender's real mail passes. A route that has
brought good mail excuses both. The signs of a list or a forwarder excuse only the second, and leave
the mail Unsure at best, since a forger can set up a list.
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
        is_usual_relay, is_usual_host = routes.known(
            self.ledger, self.owners, mail, route.network, proof
        )
        # Anyone can write a list's header. Where we have asked, some domain must answer for it.
        has_asked = any(each.method is Method.SPF for each in mail.findings or ())
        is_credible = route.is_readdressed or bool(proof.parties) or not has_asked
        is_excused = is_usual_relay or is_usual_host
        is_relayed = is_excused or (route.is_relayed and is_credible)
        should_pass = known.passes >= A_RECORD or (route.client and self._is_guarded(mail, proof))
        is_unlike_them = bool(proof.is_checkable and should_pass and not known.failures)
        is_forged = (is_unlike_them and not is_relayed) or (proof.is_strict and not is_excused)
        return known._replace(
            check=Check.FAIL if is_forged else known.check,
            is_forged=is_forged,
            is_suspect=is_unlike_them and has_asked and not is_excused,
            is_relayed=is_relayed,
            is_usual_relay=is_usual_relay,
            is_stranger=known.is_stranger and not route.is_relayed,
        )

    def _is_guarded(self, mail: Mail, proof: SenderProof) -> bool:
        """Whether the domain is the owner's own, and its mail normally passes."""
        if not proof.is_checkable:
            return False
        claimed = self.own.claimed(mail, self.envelope.recipients, f"postmaster@{proof.domain}")
        is_own = f"@{proof.domain}" in claimed
        return is_own and routes.normally_passes(self.ledger, self.owners, proof)
