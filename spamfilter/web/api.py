"""The routes for programs. docs/web.md describes them, and they keep working in later releases."""

import asyncio

from aiohttp import web
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_LATEST

from spamfilter.errors import SpamfilterError, UsageError
from spamfilter.service import Service
from spamfilter.verdict import Envelope
from spamfilter.web.metrics import Collector

_SILENCE = 10  # seconds without a sign of life from any worker


class Api:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._engine = service.engine
        self._registry = CollectorRegistry()
        self._registry.register(Collector(service.counters, service.engine))

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/check", self.check),
            web.post("/api/teach", self.teach),
            web.post("/api/forget", self.teach),
            web.get("/api/status", self.status),
            web.get("/metrics", self.metrics),
            web.get("/healthz", self.health),
        ]

    async def check(self, request: web.Request) -> web.Response:
        envelope = Envelope(user=request.query.get("user"))
        (case,) = await self._service.hear("web", await request.read(), envelope)
        if isinstance(case.mail, Exception):
            raise case.mail
        self._service.judge.report(case, "scored")
        return web.json_response(case.verdict.as_json())

    async def teach(self, request: web.Request) -> web.Response:
        label = None if request.path == "/api/forget" else request.query.get("label", "")
        if label == "":
            raise UsageError("say what the message is, with ?label=spam or ?label=ham")
        raw, user = await request.read(), request.query.get("user")
        outcome = await asyncio.to_thread(self._engine.teach, raw, label, user)
        return web.json_response({"outcome": outcome})

    async def status(self, request: web.Request) -> web.Response:
        status = await asyncio.to_thread(self._engine.status, request.query.get("user"))
        return web.json_response(status)

    async def metrics(self, _: web.Request) -> web.Response:
        text = await asyncio.to_thread(generate_latest, self._registry)
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def health(self, _: web.Request) -> web.Response:
        """Whether mail is being scored. It is even while a shared ledger or next hop is down."""
        if self._service.counters.seconds_since_beat() > _SILENCE:
            return web.Response(status=503, text="no worker is running\n")
        try:
            await asyncio.to_thread(self._engine.classify, b"")
        except SpamfilterError:
            return web.Response(status=503, text="the store cannot be read; see the log\n")
        return web.Response(text="ok\n")
