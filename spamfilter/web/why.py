"""Why a pasted or uploaded message would get its verdict, with each word's weight."""

import asyncio
import re

from aiohttp import web

from spamfilter.config.owners import Owner, Scope
from spamfilter.engine import Engine, Mail, MessageBytes, Purpose
from spamfilter.engine.wording import checks, evidence, why
from spamfilter.errors import UsageError
from spamfilter.listeners.service import Service
from spamfilter.mail import identity, wrappers
from spamfilter.mailboxes import reading
from spamfilter.verdict import Envelope
from spamfilter.web import access, views
from spamfilter.web.journal import whose

Piece = tuple[str, str, float]  # text, CSS classes, weight
_SHOWN_TEXT = 20_000
_SHOWN_EVIDENCE = 16
_WORDS = re.compile(r"([^\s!-/:-@\[-`{-~]+)")
_AS_TEXT = b"Content-Type: text/plain; charset=utf-8\n\n"


class Why:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._engine = service.engine

    def routes(self) -> list[web.RouteDef]:
        empty = views.page("why.html", lambda _: {"why": None})
        return [web.get("/why", empty), web.post("/why", self._explain)]

    async def _explain(self, request: web.Request) -> web.Response:
        form = await views.posted(request)
        name = str(form.get("user", "")).strip()
        owner, upload = access.owner(request, self._engine, name), form.get("file")
        if isinstance(upload, web.FileField):
            with upload.file:
                raw = await asyncio.to_thread(
                    lambda: wrappers.original(reading.unpack(upload.file.read()))
                )
        else:
            raw = str(form.get("text", "")).encode(errors="replace").lstrip()
        if not raw:
            raise UsageError("There was nothing to explain; paste a message or choose a file.")
        mail = await self._service.examine(raw, Purpose.SCORE)
        if mail.problem == identity.NO_HEADERS:  # plain text whose first line is like a header
            mail = await self._service.examine(_AS_TEXT + raw, Purpose.SCORE)
        if mail.problem:
            raise UsageError(f"That is not a mail message: {mail.problem}.")
        if owner.is_site and not name:
            owner = self._recipient(mail)
        await self._engine.lookups.add(mail, MessageBytes([raw]), Envelope())
        found = await asyncio.to_thread(_why, self._engine, mail, owner, access.viewer(request))
        return views.html("why.html", request, {"why": found})

    def _recipient(self, mail: Mail) -> Owner:
        directory = self._engine.directory
        if mail.stamped_for is not None:
            return mail.stamped_for
        people = [*directory.recipients(mail.likely_recipients)]
        return people[0] if len(people) == 1 else directory.default


def _why(engine: Engine, mail: Mail, owner: Owner, viewer: Scope) -> views.Values:
    scan = engine.scanner.scan(mail, Envelope(owner=owner))
    verdict, weights = scan.verdict, scan.explanation()
    by_word: dict[object, float] = {}
    for weight in evidence.words(weights.evidence):
        for key in engine.words(weight.token):
            by_word[key] = by_word.get(key, 0) + weight.amount
    sender = mail.sender, mail.address
    return {
        "verdict": verdict,
        "sentence": why.sentence(verdict.verdict, verdict.reason, weights, *sender, scan.rule),
        "checks": checks.sentences(scan.findings),
        "user": owner,
        "scorer": whose(scan.model, viewer),
        "sender": mail.sender,
        "subject": _shaded(engine, mail.subject, by_word),
        "text": _shaded(engine, mail.text[:_SHOWN_TEXT], by_word),
        "terms": evidence.terms(weights.terms, verdict.score),
        "evidence": evidence.rows(weights.evidence, verdict.score, _SHOWN_EVIDENCE),
    }


def _shaded(engine: Engine, text: str, by_word: dict[object, float]) -> list[Piece]:
    strongest = max(map(abs, by_word.values()), default=0) or 1
    pieces = []
    for piece in filter(None, _WORDS.split(text)):
        weight = sum(by_word.get(key, 0) for key in engine.words(piece))
        depth = sum(abs(weight) / strongest > share for share in (0.04, 0.2, 0.5))
        kind = f"{'spam' if weight > 0 else 'ham'} w{depth}" if depth else ""
        pieces.append((piece, kind, weight))
    return pieces
