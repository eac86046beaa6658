"""The routes for programs. docs/web.md describes them, and they keep working in later releases."""

import asyncio

from aiohttp import web
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_LATEST

from spamfilter.config.owners import Owner
from spamfilter.errors import SpamfilterError, UsageError
from spamfilter.listeners.service import Service
from spamfilter.verdict import Envelope
from spamfilter.web import access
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
            web.get("/api/senders", self.senders),
            web.post("/api/senders/{action:allow|block|remove}", self.set_rule),
            web.get("/metrics", self.metrics),
            web.get("/healthz", self.health),
        ]

    async def check(self, request: web.Request) -> web.Response:
        envelope = Envelope(owner=self._owner(request))
        (scan,) = await self._service.scan(await request.read(), envelope)
        if isinstance(scan.mail, Exception):
            raise scan.mail
        self._service.reporter.report("web", scan, "scored")
        return web.json_response(scan.verdict.as_json())

    async def teach(self, request: web.Request) -> web.Response:
        label = None if request.path == "/api/forget" else request.query.get("label", "")
        if label == "":
            raise UsageError("say what the message is, with ?label=spam or ?label=ham")
        owner = self._owner(request)
        outcome = await self._service.teach(await request.read(), label, owner)
        return web.json_response({"outcome": outcome})

    async def status(self, request: web.Request) -> web.Response:
        status = await asyncio.to_thread(self._engine.progress(self._owner(request)).status)
        hidden = ("data_dir", "ledger", "config") if access.user(request) else ()
        return web.json_response({name: x for name, x in status.items() if name not in hidden})

    async def senders(self, request: web.Request) -> web.Response:
        rules = await asyncio.to_thread(self._engine.rules(self._owner(request)).senders)
        return web.json_response({"rules": rules})

    async def set_rule(self, request: web.Request) -> web.Response:
        action = request.match_info["action"]
        rule = request.query.get("sender", ""), None if action == "remove" else action
        rules = self._engine.rules(self._owner(request))
        if action != "remove":
            name = request.query.get("user")
            await asyncio.to_thread(access.demand_user, request, self._engine, name)
        changed, caveats = await asyncio.to_thread(rules.set_sender, *rule)
        return web.json_response({"changed": changed} | ({"caveats": caveats} if caveats else {}))

    async def metrics(self, _: web.Request) -> web.Response:
        text = await asyncio.to_thread(generate_latest, self._registry)
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def health(self, _: web.Request) -> web.Response:
        """Report whether mail can be scored. A shared ledger or next hop may still be down."""
        if self._service.counters.seconds_since_serving() > _SILENCE:
            return web.Response(status=503, text="no worker is running\n")
        try:
            await asyncio.to_thread(self._engine.scanner.scan, b"")
        except SpamfilterError:
            return web.Response(status=503, text="the store cannot be read; see the log\n")
        return web.Response(text="ok\n")

    def _owner(self, request: web.Request) -> Owner:
        return access.owner(request, self._engine, request.query.get("user"))
