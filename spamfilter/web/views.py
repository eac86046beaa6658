"""What every page shares. Pages read the history and the ledger in threads."""

import asyncio
from collections.abc import Callable
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from spamfilter import pages
from spamfilter.web import access

Values = dict[str, Any]
Form = dict[str, str]
IS_TRIAL = web.AppKey("is_trial", bool)


def page(template: str, values: Callable[[web.Request], Values]) -> Handler:
    async def show(request: web.Request) -> web.Response:
        return html(template, request, await asyncio.to_thread(values, request))

    return show


def form(act: Callable[[web.Request, Form], str]) -> Handler:
    """`act` returns where to go next."""

    async def post(request: web.Request) -> web.Response:
        fields = {name: str(value) for name, value in (await request.post()).items()}
        place = await asyncio.to_thread(act, request, fields)
        return web.Response(status=303, headers={"Location": place})

    return post


def html(template: str, request: web.Request, values: Values, status: int = 200) -> web.Response:
    is_signed_in = access.is_signed_in(request)
    viewer = access.user(request) if is_signed_in else None
    frame = {"here": request.path, "is_trial": request.app[IS_TRIAL]}
    frame |= {"is_signed_in": is_signed_in, "viewer": viewer}
    text = pages.render(template, **frame, **values)
    return web.Response(text=text, status=status, content_type="text/html")
