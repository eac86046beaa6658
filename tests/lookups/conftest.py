from contextlib import ExitStack

import pytest

from spamfilter import config
from spamfilter.engine import Engine, Purpose
from tests.support.senders import World


@pytest.fixture(scope="session")
def world():
    with World() as started:
        yield started


@pytest.fixture
def engine_with(empty_store):
    """Opens the test's store with these settings. `teach` takes a label and any messages."""
    with ExitStack() as stack:

        def opened(**flags):
            engine = stack.enter_context(Engine(config.load(flags)))
            engine.admin.create()
            teaching = engine.teaching(engine.owner)

            def teach(label, *raws):
                mails = (engine.reader.examine(raw, Purpose.TEACH) for raw in raws)
                teaching.record([teaching.lesson(mail, label) for mail in mails])

            engine.teach = teach
            return engine

        yield opened
