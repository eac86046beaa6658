"""All of one message's look-ups, side by side and under one deadline."""

import asyncio
from collections.abc import Sequence

from spamfilter.config.settings import Settings
from spamfilter.lookups import dmarc, spf
from spamfilter.lookups.blocklists import Blocklist
from spamfilter.lookups.findings import Finding, MessageBytes, Method
from spamfilter.lookups.resolver import ALWAYS_KNOWN, Inquiry, NoAnswerError, Resolver, SilenceError
from spamfilter.lookups.route import MailRoute
from spamfilter.lookups.signatures import Signed
from spamfilter.mail import people

_MOST_AUTHORS = 3  # domains in From


class Asker:
    def __init__(self, settings: Settings) -> None:
        self._resolver = Resolver(settings.dns)
        self._of_hosts = [Blocklist(zone, Method.HOST) for zone in settings.address_blocklists]
        self._of_domains = [Blocklist(zone, Method.DOMAIN) for zone in settings.domain_blocklists]
        self.lists = self._of_hosts + self._of_domains

    async def ask(
        self, text: MessageBytes, route: MailRoute, authors: Sequence[str], domains: Sequence[str]
    ) -> list[Finding]:
        """`authors` are the addresses in From, and `domains` those to look for on the lists."""
        with Inquiry(self._resolver) as inquiry:
            asked = [each.check(inquiry, [route.client]) for each in self._of_hosts if route.client]
            asked += [each.check(inquiry, domains) for each in self._of_domains]
            listings = asyncio.gather(*asked)
            found = await _authenticate(inquiry, text, route, authors)
            return [*found, *filter(None, await listings)]

    async def probe(self) -> str:
        """Probe each list. Returns what is wrong with the resolver itself, if anything."""
        with Inquiry(self._resolver) as inquiry:
            probes = asyncio.gather(*(each.probe(inquiry) for each in self.lists))
            try:
                await inquiry.ask(*ALWAYS_KNOWN)
            except SilenceError:
                return "it does not answer; start it, or set dns to another"
            except NoAnswerError:
                pass  # it is there, and need not know that name
            finally:
                await probes
        return ""


async def _authenticate(
    inquiry: Inquiry, text: MessageBytes, route: MailRoute, authors: Sequence[str]
) -> list[Finding]:
    domains = [*dict.fromkeys(map(people.domain_of, authors))][:_MOST_AUTHORS]
    signed = Signed(text, "".join(domains[:1]))
    # Where nothing recorded MAIL FROM or the greeting, the address in From is the best guess.
    is_told = route.sender or (route.sender == "" and route.helo)
    sender = people.canonical((route.sender or "") if is_told else "".join(authors[:1]))
    has_spf = bool(route.client and (is_told or sender))
    checks = [spf.check(inquiry, route.client, sender, route.helo.lower())] if has_spf else []
    checks += [signed.check(inquiry, field) for field in signed.signatures]
    domains = domains if checks else []
    records = asyncio.gather(*(dmarc.published(inquiry, domain) for domain in domains))
    found = await asyncio.gather(*checks)
    results = [dmarc.check(*pair, found) for pair in zip(domains, await records, strict=True)]
    unsigned = [] if signed.signatures else [Finding(Method.DKIM, "none")]
    # Without the host that sent it, a message can pass by its signature, but it cannot fail.
    return [*found, *unsigned, *(each for each in results if has_spf or each.result == "pass")]
