"""Talking to the review page."""

import http.client
from contextlib import closing

from tests.support.running import eventually, run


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
