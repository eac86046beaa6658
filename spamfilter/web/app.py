"""The web server: its routes, and how errors are shown."""

import asyncio
import socket

from aiohttp import web
from aiohttp.typedefs import Handler

from spamfilter import pages, running
from spamfilter.errors import SpamfilterError, TemporaryError
from spamfilter.service import Service
from spamfilter.web import access, api, lessons, review, rules, trends, views, why


async def serve(service: Service, listener: socket.socket, stop: asyncio.Event) -> None:
    guard = access.guard(service, running.token(service.engine.folder))
    app = web.Application(middlewares=[_finish, guard], client_max_size=service.settings.max_size)
    app[views.IS_TRIAL] = service.settings.trial
    for part in (review.Review, why.Why, rules.Rules, lessons.Lessons, trends.Trends, api.Api):
        app.add_routes(part(service).routes())
    app.add_routes([web.get("/style.css", _asset), web.get("/keys.js", _asset)])
    idle = service.settings.idle_timeout
    runner = web.AppRunner(app, access_log=None, keepalive_timeout=idle, shutdown_timeout=5)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    await stop.wait()
    await runner.cleanup()
    await service.stop()


async def _asset(request: web.Request) -> web.Response:
    kind = "text/css" if request.path.endswith(".css") else "text/javascript"
    return web.Response(text=pages.asset(request.path[1:]), content_type=kind)


@web.middleware
async def _finish(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        response = await handler(request)
    except web.HTTPError as error:
        response = _problem(request, error.status, error.text or error.reason)
    except SpamfilterError as error:
        response = _problem(request, 503 if isinstance(error, TemporaryError) else 400, str(error))
    except (KeyError, ValueError, OverflowError):
        response = _problem(request, 400, "The request is malformed; check its fields.")
    response.headers.update(access.HEADERS)
    return response


def _problem(request: web.Request, status: int, problem: str) -> web.Response:
    if request.path.startswith("/api/"):
        return web.json_response({"error": problem}, status=status)
    return views.html("problem.html", request, {"status": status, "problem": problem}, status)
