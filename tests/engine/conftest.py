import pytest

from spamfilter import Filter
from tests.support.mail import sent_by


@pytest.fixture
def spamfilter(store, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_TRUSTED_AUTHSERV", "other.example, MX.example.net")
    with Filter() as opened:
        opened.reason = lambda *how, user=None, **more: (
            opened.classify(sent_by(*how, **more), user=user).reason
        )
        yield opened
