"""The socket by which `spamfilter check` hands over a message; cli/quick_check.py is its client.

Request: "VERSION CONTEXT_LENGTH MESSAGE_LENGTH" LF, the context, the message. The context is NUL-
separated: the user, the model flag, the config file's text, and `SPAMFILTER_*=value` pairs.
Reply: "VERDICT REPLACED LENGTH" LF, and the bytes that replace the message's first REPLACED bytes.
Where the client's settings would give another answer, or anything fails, the reply is empty, and
the client scores by itself.
"""

import asyncio
from contextlib import suppress

from spamfilter import __version__, config
from spamfilter.config.owners import SITE
from spamfilter.config.settings import LOOKUPS
from spamfilter.errors import SpamfilterError
from spamfilter.listeners.service import Service
from spamfilter.mail import stamp
from spamfilter.mailboxes import compression
from spamfilter.verdict import Envelope

SOCKET_NAME = "check.sock"
_MUST_AGREE = """model ledger min_lessons aliases meaning pool trial trusted_authserv
    starter postfix ignore_domain""".split()
_MOST_CONTEXT = 1 << 20


class Handoff:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._last_agreed: object = None

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        settings = self._service.settings
        with suppress(ValueError, SpamfilterError):
            async with asyncio.timeout(settings.idle_timeout):
                version, context_size, size = (await reader.readline()).decode().split()
                if int(context_size) > _MOST_CONTEXT or int(size) > settings.max_size:
                    return
                if not self._service.hold(writer, int(size)):
                    return
                user, *context = (await reader.readexactly(int(context_size))).split(b"\0")
                raw = await reader.readexactly(int(size))
            is_for_another = not (user or self._service.engine.owner.is_site)  # with `serve --user`
            if version != __version__ or is_for_another or not self._agrees(context):
                return
            if raw.startswith(compression.MAGICS) or stamp.has_too_many_headers(raw):
                return
            owner = await self._service.ask(
                lambda: self._service.engine.directory.person(user.decode())
            )
            (scan,) = await self._service.scan(raw, Envelope(owner=owner))
            if isinstance(scan.mail, Exception):
                return
            verdict = scan.verdict
            block, rest = stamp.pieces(raw, verdict.headers)
            sizes = len(raw) - len(rest), len(block)
            writer.write(b"%s %d %d\n" % (verdict.to_act_on.encode(), *sizes) + block)
            writer.write_eof()
            self._service.reporter.report("check", scan, "scored")

    def _agrees(self, context: list[bytes]) -> bool:
        thresholds = self._service.engine.thresholds(SITE)
        if (context, thresholds) == self._last_agreed:
            return True
        model, text, *variables = context
        environment = dict(variable.decode().split("=", 1) for variable in variables)
        ours = self._service.settings
        flags = {"model": model.decode() or None, "data_dir": ours.data_dir}
        theirs = config.combine("", text, environment, flags)
        if any(getattr(theirs, name) != getattr(ours, name) for name in (*_MUST_AGREE, *LOOKUPS)):
            return False
        if thresholds != (theirs.spam_threshold, theirs.ham_threshold):
            return False
        self._last_agreed = context, thresholds
        return True
