"""What every page shares. Pages read the history and the ledger in threads.

A form is answered by sending the browser back to the page that it was on, which then has the
notice. keys.js makes the same two requests, and takes what changed from the answer.
"""

import asyncio
import math
from collections.abc import Callable, Mapping
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from spamfilter.errors import UsageError
from spamfilter.web import access, pages
from spamfilter.web.journal import Journal

Values = dict[str, Any]
Form = dict[str, str]
IS_TRIAL = web.AppKey("is_trial", bool)
JOURNAL = web.AppKey("journal", Journal)


def page(template: str, values: Callable[[web.Request], Values]) -> Handler:
    async def show(request: web.Request) -> web.Response:
        return html(template, request, await asyncio.to_thread(values, request))

    return show


def form(act: Callable[[web.Request, Form], str | None]) -> Handler:
    """Make a POST handler that runs `act` and redirects. `act` may return where to go."""

    async def post(request: web.Request) -> web.Response:
        fields = {name: str(value) for name, value in (await posted(request)).items()}
        place = await asyncio.to_thread(act, request, fields) or fields.get("back", "/")
        return web.Response(status=303, headers={"Location": access.own_page(place)})

    return post


async def posted(request: web.Request) -> Mapping[str, object]:
    try:
        fields = await request.post()
        "".join(x for pair in fields.items() for x in pair if isinstance(x, str)).encode()
    except (ValueError, LookupError, AssertionError):  # bad syntax, or a bad character set
        raise UsageError("The form is malformed; send it again from the page.") from None
    return fields


def choice(fields: Mapping[str, str], name: str, *allowed: str) -> str:
    if (found := fields.get(name, "")) not in allowed:
        raise UsageError(f"`{name}` must be one of {', '.join(filter(None, allowed))}.")
    return found


def number(request: web.Request, name: str, default: float) -> float:
    try:
        found = float(request.query.get(name, default))
    except ValueError:
        found = math.nan
    if not 0 <= found <= 1e18:
        raise UsageError(f"`{name}` in the address must be a number; follow a link on the page.")
    return found


def html(template: str, request: web.Request, values: Values, status: int = 200) -> web.Response:
    is_signed_in = access.is_signed_in(request)
    frame = {
        "here": request.path,
        "back": access.own_page(request.path_qs),
        "is_trial": request.app[IS_TRIAL],
        "is_signed_in": is_signed_in,
        "viewer": access.user(request) if is_signed_in else None,
        "notice": is_signed_in and request.app[JOURNAL].notice(access.viewer(request)),
        "touched": [],
    }
    text = pages.render(template, **frame | values)
    return web.Response(text=text, status=status, content_type="text/html")
