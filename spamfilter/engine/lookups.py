"""Asking about a message as it arrives. What is found goes into its `Mail`, and so into its stamp.

Only a front end that is handed new mail comes here. Teaching, replay and `eval` never do.
"""

from collections.abc import Coroutine, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from spamfilter.config.settings import Settings
from spamfilter.engine.facts import Mail
from spamfilter.lookups import findings
from spamfilter.lookups.findings import CLEAR, LISTED, Finding, MessageBytes, Method
from spamfilter.mail import reports
from spamfilter.verdict import Envelope

if TYPE_CHECKING:
    from spamfilter.engine.senders.witnesses import Witnesses
    from spamfilter.lookups.asking import Asker

_T = TypeVar("_T")


class Lookups:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def _is_due(self, mail: Mail, envelope: Envelope) -> bool:
        """Mail that comes by SMTP is new whatever it bears. Other mail may bear what we found."""
        is_new = envelope.sender is not None or mail.findings is None
        is_on = bool(self._settings.dns or self._settings.trusted_filter)
        return is_on and is_new and not envelope.is_in_stamp

    async def add(self, mail: Mail, text: MessageBytes, envelope: Envelope) -> None:
        if not self._is_due(mail, envelope):
            return
        settings, found = self._settings, list[Finding]()
        mail.findings = None
        if settings.dns:
            route = mail.route(envelope)
            found = await self._asker.ask(text, route, mail.author.addresses, mail.domains)
        if peer := settings.trusted_filter:
            said = LISTED if mail.is_flagged_by(peer, envelope) else CLEAR
            found.append(Finding(Method.FILTER, said, "", peer))
        mail.findings = (*found,)
        if mail.identities:
            signing = self._server, mail.secret, mail.identities[0]
            mail.new_fields = findings.fields(mail.findings, *signing, is_trial=settings.trial)

    def wait_for(self, mails: Sequence[tuple[Mail, MessageBytes]], envelope: Envelope) -> None:
        """For a caller with no event loop: `add` for each, all at once."""

        async def add_all() -> None:
            import asyncio

            await asyncio.gather(*(self.add(*each, envelope) for each in due))

        if due := [each for each in mails if self._is_due(each[0], envelope)]:
            _run(add_all())

    async def probe(self) -> dict[str, str]:
        """The resolver and each list, with why it is of no use now, or else ""."""
        if not self._settings.dns:
            return {}
        of_resolver = {f"the resolver ({self._settings.dns})": await self._asker.probe()}
        return of_resolver | {f"the blocklist {x.name}": x.trouble for x in self._asker.lists}

    def troubles(self) -> dict[str, str]:
        """The same, for a caller with no event loop."""
        settings = self._settings
        if settings.dns:
            return _run(self.probe())
        has_lists = settings.address_blocklists or settings.domain_blocklists
        return {"each blocklist": 'dns is not set; set dns = "system"'} if has_lists else {}

    @cached_property
    def witnesses(self) -> "Witnesses":
        from spamfilter.engine.senders.witnesses import Witnesses

        return Witnesses()

    @cached_property
    def _asker(self) -> "Asker":
        from spamfilter.lookups.asking import Asker  # slow to import

        return Asker(self._settings)

    @cached_property
    def _server(self) -> str:
        """Our name in `Authentication-Results`. A trusted server keeps its own to itself."""
        import socket

        name = self._settings.hostname or socket.gethostname()
        is_taken = reports.is_among(name.lower(), reports.names_in(self._settings.trusted_authserv))
        return f"spamfilter.{name}" if is_taken else name


def _run(work: Coroutine[Any, Any, _T]) -> _T:
    """In a thread, since a program that uses `Filter` may have a loop running in this one."""
    import asyncio  # slow to import
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, work).result()
