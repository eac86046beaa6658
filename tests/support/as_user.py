"""Runs the command as UID:GID:OTHER_GROUP. It loads first, since Python may be in root's home."""

import encodings.idna  # noqa: F401
import importlib
import os
import pkgutil
import sys

import spamfilter
from spamfilter import pages
from spamfilter.cli import main

for name in ("Stemmer", "webencodings", "hashlib", "tomllib", "platformdirs"):
    importlib.import_module(name)
for name in ("shutil", "locale", "email.parser", "numpy.ma", "encodings.cp1252", "queue"):
    importlib.import_module(name)
for module in pkgutil.walk_packages(spamfilter.__path__, "spamfilter."):
    if not module.name.startswith("spamfilter.__main__"):
        importlib.import_module(module.name)

frame = {"notice": None, "touched": [], "here": "", "back": "", "is_signed_in": False}
pages.render("problem.html", status=400, problem="", **frame)
user, group, other_group = map(int, sys.argv.pop(1).split(":"))
os.setgroups([other_group])
os.setgid(group)
os.setuid(user)
sys.exit(main())
