import pytest

from tests.support.mailboxes import USERS, OnDovecot, Sorted, Watched
from tests.support.programs import Dovecot


@pytest.fixture(scope="module")
def server():
    with Dovecot("mail_fsync = never\n") as dovecot:
        yield dovecot, {user: dovecot.client(user) for user in USERS}


@pytest.fixture
def make_mailboxes(request):
    if request.param == "imap":
        server = request.getfixturevalue("server")
        return lambda store, _: OnDovecot(store, *server)
    return {"sort": Sorted, "watch": Watched}[request.param]


@pytest.fixture
def mail(make_mailboxes, store, folder):
    """On the store that knows the samples, and looked at once."""
    found = make_mailboxes(store, folder)
    found.look()
    return found
