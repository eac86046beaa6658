import os
import shutil

import pytest
from hypothesis import settings

from tests.support import programs
from tests.support.mail import SAMPLES
from tests.support.running import SPAMFILTER, Daemon, run
from tests.support.sink import Sink

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("quick")
DAEMONS = pytest.StashKey()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"a skip is a failure in CI: {report.longrepr}"
    if report.failed and report.when != "teardown":
        for daemon in item.stash.get(DAEMONS, []):
            report.sections.append(("The end of a daemon's log", daemon.log[-3_000:]))
    return report


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_real_set_up(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "empty.toml").touch()
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            name for name in os.environ if name.startswith(("SPAMFILTER_", "XDG_", "MAILDIR"))
        ]:
            patch.delenv(name)
        patch.setenv("SPAMFILTER_CONFIG", str(home / "empty.toml"))
        patch.setenv("XDG_DATA_HOME", str(home))
        # Scripts find the command under test, whether or not its environment was activated.
        patch.setenv("PATH", os.path.dirname(SPAMFILTER), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def _trained(tmp_path_factory):
    store = tmp_path_factory.mktemp("trained") / "store"
    run("train", "--data-dir", store, "--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham")
    return store


@pytest.fixture
def folder():
    """A short path, since sockets go in it, that other users can enter."""
    with programs.open_folder() as path:
        yield path


@pytest.fixture
def empty_store(folder, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_DATA_DIR", str(folder / "store"))
    return folder / "store"


@pytest.fixture
def store(empty_store, _trained):
    """Trained on the samples, and the default for every command and Filter in the test."""
    shutil.copytree(_trained, empty_store)
    return empty_store


@pytest.fixture
def public_config(folder, monkeypatch):
    (folder / "empty.toml").touch()
    monkeypatch.setenv("SPAMFILTER_CONFIG", str(folder / "empty.toml"))


@pytest.fixture
def serve(folder, request):
    daemons = request.node.stash[DAEMONS] = []

    def start(*arguments, **options):
        daemons.append(Daemon(folder / f"daemon{len(daemons)}.log", *arguments, **options))
        return daemons[-1].wait_until_ready()

    yield start
    for daemon in daemons:
        daemon.stop()
        assert "Traceback" not in daemon.log


@pytest.fixture
def sink():
    with Sink() as server:
        yield server


@pytest.fixture
def proxy(store, serve, sink):
    return serve("--listen", "127.0.0.1:0", "--relay", sink.address)


@pytest.fixture
def postgresql():
    with programs.Postgresql() as server:
        yield server
