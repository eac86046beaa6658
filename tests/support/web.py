"""Talking to the review page."""

import html
import http.client
import re
from contextlib import closing
from urllib.parse import urlencode
from urllib.request import build_opener

from tests.support.running import eventually, run

MARKUP = "<img src=x onerror=alert(1)> \x1b[2J"


def ask(site, path, body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", site.port("web"), timeout=30)) as link:
        link.request("GET" if body is None else "POST", path, body, headers)
        response = link.getresponse()
        return response.status, response.read().decode()


def sign_in(page):
    page.goto(run("status").stdout.decode().split("Page:")[1].strip())
    assert "token" not in page.url


def wait_for_rows(count):
    eventually(lambda: run("log", status=None).stdout.count(b"\n") == count)


class Visitor:
    def __init__(self, daemon, link):
        self.daemon, self.token = daemon, link.decode().partition("token=")[2].strip()

    def get(self, path, body=None):
        return ask(self.daemon, path, body, Authorization=f"Bearer {self.token}")

    def row(self, subject):
        """Its path. Where several workers record mail, its number is not known."""
        return re.search(rf"(/mail/\d+)[^>]*><bdi>[^<]*{subject}", self.get("/")[1])[1]

    def post(self, path, **form):
        """The status, or the notice on the page that it leads to."""
        address = f"http://127.0.0.1:{self.daemon.port('web')}"
        opener = build_opener()
        opener.addheaders = [("Authorization", f"Bearer {self.token}")]
        try:
            with opener.open(address + path, urlencode(form).encode()) as reply:
                self.page = html.unescape(reply.read().decode())
        except OSError as error:
            return error.code
        self.undo = "".join(re.findall(r'name="undo" value="(\w+)"', self.page))
        return "".join(re.findall(r'class="latest">\s*<span>(.*?) <small', self.page, re.S))


def administrator(daemon):
    return Visitor(daemon, run("status").stdout)


def slow_down(page, milliseconds):
    """Every answer of the server takes so much longer."""
    conditions = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", conditions | {"latency": milliseconds})
