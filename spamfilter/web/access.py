"""Who may use the page, and what a browser may do with it.

The administrator's token opens everything, and a user's link only what is theirs. The Host check
stops a site that points its own name at this address; the Origin check stops one that posts a form
here. `/metrics` and `/healthz` hold nothing personal, and need no token.
"""

import hmac
import re
from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from spamfilter.config.owners import EVERYONE, Owner, Scope, only
from spamfilter.engine import Engine, whose
from spamfilter.listeners.service import Service

OPEN_PATHS = ("/metrics", "/healthz", "/style.css", "/keys.js")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "connect-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; "
    "base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_PAGE = re.compile(r"/(?:mail/[0-9]+|why|rules|lessons|trends|trial)?(?:[?#].*)?")
_HOW_TO_SIGN_IN = (
    "Sign in with the link that your administrator gave you, or the token in it. "
    "The administrator's own link is printed by `spamfilter status`."
)
FOR_ANOTHER = "To see another user's mail, sign in with their link."
_COOKIE_DAYS = 90
_VIEWER: "web.RequestKey[Scope]" = web.RequestKey("viewer")


def viewer(request: web.Request) -> Scope:
    """Whose mail the client may see: a user sees their own, and the administrator all."""
    return request[_VIEWER]


def user(request: web.Request) -> str | None:
    """The user who signed in with a link, or None for the administrator."""
    own = only(viewer(request))
    return None if own is None else own.user


def is_signed_in(request: web.Request) -> bool:
    return _VIEWER in request


def owner(request: web.Request, engine: Engine, name: str | None = None) -> Owner:
    """The owner that a request is about. Only the administrator may name someone else."""
    if (own := viewer(request)) is EVERYONE:
        return engine.directory.person(name)
    if name and name != own and engine.directory.person(name) != own:
        raise web.HTTPForbidden(text=f"Your link is for your own mail only. {FOR_ANOTHER}")
    return own


def demand_user(request: web.Request, engine: Engine, name: str | None) -> None:
    """Before the administrator sets something for a user by name."""
    if viewer(request) is EVERYONE:
        whose.demand_user(engine, name, engine.directory.person(name))


def own_page(address: str) -> str:
    """A safe redirect target: `address` if it is one of our pages, or else "/"."""
    return quote(address, "/?#&=%+") if _PAGE.fullmatch(address) else "/"


def guard(service: Service, token: str) -> Middleware:
    names = {"localhost", *(name.lower() for name in service.settings.web_hosts)}
    # Browsers share cookies between a host's ports, so each store has its own cookie name.
    cookie = f"spamfilter-{sha256(token.encode()).hexdigest()[:8]}"

    def holder(given: str) -> Scope | None:
        if hmac.compare_digest(given.strip().encode(errors="replace"), token.encode()):
            return EVERYONE
        return service.engine.admin.link_holder(given.strip()) if given else None

    def sign_in(request: web.Request) -> web.Response:
        given = request.query["token"].strip().rpartition("token=")[2]  # a whole link is fine too
        if holder(given) is None:
            raise web.HTTPUnauthorized(
                text=f"That link is wrong, or has been revoked. {_HOW_TO_SIGN_IN}"
            )
        place = own_page(str(request.rel_url.without_query_params("token")))
        response, age = web.Response(status=303, headers={"Location": place}), _COOKIE_DAYS * 86_400
        is_secure = request.headers.get("X-Forwarded-Proto") == "https"
        response.set_cookie(
            cookie, given, max_age=age, httponly=True, samesite="Lax", secure=is_secure
        )
        return response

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
        if "token" in request.query and not request.path.startswith("/api/"):
            return sign_in(request)
        if (request.method, request.path) == ("POST", "/sign-out"):
            response = web.Response(status=303, headers={"Location": "/"})
            response.del_cookie(cookie)
            return response
        found = holder(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if found is None:
            found = holder(request.cookies.get(cookie, ""))
            if found is None:
                raise web.HTTPUnauthorized(text=_HOW_TO_SIGN_IN)
            if request.method not in ("GET", "HEAD") and not origin:
                raise web.HTTPForbidden(text="A form needs an Origin; programs send the token.")
        request[_VIEWER] = found
        return await handler(request)

    return check


def _is_ours(host: str, names: set[str]) -> bool:
    name = host.partition("]")[0][1:] if host.startswith("[") else host.partition(":")[0]
    try:
        ip_address(name)
    except ValueError:
        return name.lower() in names
    return True
