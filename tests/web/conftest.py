import os

import pytest
from playwright.sync_api import sync_playwright

from tests.support.programs import need


@pytest.fixture
def page():
    path, requests = need("chromium"), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, chromium_sandbox=os.geteuid() != 0
        )
        opened = browser.new_page()
        opened.on("request", lambda request: requests.append(request.url))
        opened.on("pageerror", lambda error: requests.append(str(error)))
        opened.on("dialog", lambda dialog: requests.append(dialog.message))
        yield opened
        browser.close()
    assert all(url.startswith(("http://127.0.0.1:", "file:")) for url in requests), requests
