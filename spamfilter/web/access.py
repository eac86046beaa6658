"""Who may use the page, and what a browser may do with it.

The Host check stops a site that points its own name at this address; the Origin check stops one
that posts a form here. `/metrics` and `/healthz` hold nothing personal, and need no token.
"""

import hmac
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from spamfilter.service import Service

OPEN_PATHS = ("/metrics", "/healthz", "/style.css", "/keys.js")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_COOKIE = "spamfilter"
_COOKIE_DAYS = 90


def guard(service: Service, token: str) -> Middleware:
    names = {"localhost", *(name.lower() for name in service.settings.web_hosts)}

    def is_token(given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), token.encode())

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        peer = request.transport and request.transport.get_extra_info("peername")
        if not request.transport or not service.allows(peer):
            raise web.HTTPForbidden(text="This client is not allowed; see the `allow` setting.")
        if not _is_ours(request.host, names):
            raise web.HTTPForbidden(text="Unknown host name; add it to the `web_hosts` setting.")
        if request.path in OPEN_PATHS:
            return await handler(request)
        origin = request.headers.get("Origin")
        if origin and origin.partition("://")[2].lower() != request.host.lower():
            raise web.HTTPForbidden(text="This request came from another site.")
        if request.path == "/" and is_token(request.query.get("token", "")):
            response = web.Response(status=303, headers={"Location": "/"})
            age = _COOKIE_DAYS * 86_400
            response.set_cookie(_COOKIE, token, max_age=age, httponly=True, samesite="Lax")
            return response
        if is_token(request.headers.get("Authorization", "").removeprefix("Bearer ")):
            return await handler(request)
        if not is_token(request.cookies.get(_COOKIE, "")):
            remedy = "Open the link that `spamfilter status` prints, or give the token in it."
            raise web.HTTPUnauthorized(text=remedy)
        if request.method not in ("GET", "HEAD") and not origin:
            raise web.HTTPForbidden(text="A form needs an Origin; programs send the token instead.")
        return await handler(request)

    return check


def _is_ours(host: str, names: set[str]) -> bool:
    name = host.partition("]")[0][1:] if host.startswith("[") else host.partition(":")[0]
    try:
        ip_address(name)
    except ValueError:
        return name.lower() in names
    return True
