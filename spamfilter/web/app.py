"""The web server: its routes, and how errors are shown."""

import asyncio
import socket

from aiohttp import web
from aiohttp.typedefs import Handler

from spamfilter.config import running
from spamfilter.errors import SHORTAGE, SpamfilterError, TemporaryError, is_bug
from spamfilter.listeners.service import Service
from spamfilter.sorting.locating import Locator
from spamfilter.system import logs
from spamfilter.web import access, api, lessons, pages, review, rules, trends, views, why
from spamfilter.web.journal import Journal
from spamfilter.web.marking import Marking
from spamfilter.web.moving import Mover
from spamfilter.web.rows import Rows

_BUG = "This is a fault in spamfilter. The daemon's log has the details; please report it."


def application(service: Service) -> web.Application:
    engine, journal = service.engine, Journal()
    guard = access.guard(service, running.token(engine.folder))
    app = web.Application(middlewares=[_finish, guard], client_max_size=service.settings.max_size)
    app[views.IS_TRIAL], app[views.JOURNAL] = service.settings.trial, journal
    locator = Locator(engine)
    marks, rows = Marking(engine, Mover(locator)), Rows(locator)
    app.add_routes(review.Review(engine, journal, marks, rows).routes())
    app.add_routes(lessons.Lessons(engine, journal, marks).routes())
    app.add_routes(rules.RulesPage(engine, journal).routes())
    app.add_routes(trends.Trends(engine, rows).routes())
    app.add_routes([*why.Why(service).routes(), *api.Api(service).routes()])
    app.add_routes([web.get("/style.css", _asset), web.get("/keys.js", _asset)])
    return app


async def serve(service: Service, listener: socket.socket, stop: asyncio.Event) -> None:
    app = application(service)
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
    except (ConnectionError, web.RequestPayloadError):
        response = _problem(request, 400, "The request was cut short or garbled; send it again.")
    except Exception as error:
        logs.error("the page failed", is_bug=is_bug(error), path=request.path, reason=repr(error))
        response = _problem(request, *((500, _BUG) if is_bug(error) else (503, SHORTAGE)))
    response.headers.update(access.HEADERS)
    return response


def _problem(request: web.Request, status: int, problem: str) -> web.Response:
    if request.path.startswith("/api/"):
        return web.json_response({"error": problem}, status=status)
    values = {"status": status, "problem": problem, "message": request.query.get("message")}
    may_sign_in = status == 401 or problem.endswith(access.FOR_ANOTHER)
    values |= {"back": "/", "may_sign_in": may_sign_in}
    return views.html("problem.html", request, values, status)
