"""Importing this loads what the command would load bit by bit, for forked.py and as_user.py."""

import importlib
import pkgutil

import spamfilter
from spamfilter.lookups import resolver
from spamfilter.mail import sites
from spamfilter.models.starter import files
from spamfilter.web import pages

# These hold a number that is drawn for each daemon, so that it knows its own greeting.
OF_ONE_DAEMON = """listeners.proxy.proxy listeners.proxy.session listeners.proxy.transaction
    daemon.jobs daemon.supervisor setup.checks cli.serve cli.watch cli.imap cli.doctor""".split()
_LIBRARIES = """Stemmer webencodings hashlib tomllib platformdirs shutil locale email.parser queue
    numpy.ma encodings.cp1252 encodings.idna aiosmtpd.smtp""".split()


def _refuse(_minute):
    raise AssertionError("no test may ask the system's resolver; give --dns")


resolver._of_the_system = _refuse
for name in _LIBRARIES:
    importlib.import_module(name)
for module in pkgutil.walk_packages(spamfilter.__path__, "spamfilter."):
    if module.name.removeprefix("spamfilter.") not in ("__main__", *OF_ONE_DAEMON):
        importlib.import_module(module.name)
sites.registered("mail.example.org")
files.in_use("")
frame = {"notice": None, "touched": [], "here": "", "back": "", "is_signed_in": False}
pages.render("problem.html", status=400, problem="", may_sign_in=False, **frame)
