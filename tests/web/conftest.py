import os
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.mail import DOUBTFUL, HAM, SPAM, crlf, note
from tests.support.programs import need
from tests.support.web import MARKUP, wait_for_rows

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = need("chromium")
    with sync_playwright() as playwright:
        how = {"executable_path": path, "chromium_sandbox": os.geteuid() != 0}
        with closing(playwright.chromium.launch(**how)) as launched:
            yield launched


@pytest.fixture
def page(browser, request):
    """Its parameter, if any, is whether scripts run."""
    requests = []
    with closing(browser.new_context(java_script_enabled=getattr(request, "param", True))) as own:
        opened = own.new_page()
        opened.on("request", lambda request: requests.append(request.url))
        opened.on("pageerror", lambda error: requests.append(str(error)))
        opened.on("dialog", lambda dialog: requests.append(dialog.message) or dialog.dismiss())
        yield opened
    assert all(url.startswith(("http://127.0.0.1:", "file:")) for url in requests), requests


@pytest.fixture
def site(store, serve, sink):
    flags = ("--listen", "127.0.0.1:0", "--relay", sink.address, "--web", "127.0.0.1:0")
    daemon = serve(*flags, "--workers", 2)
    for raw in (SPAM, HAM, DOUBTFUL, note(subject=MARKUP, text="Hi Sam, thanks for the notes.")):
        daemon.send(crlf(raw), ["lee@example.net"])
    wait_for_rows(4)
    daemon.token = (store / "web-token").read_text().strip()
    return daemon
