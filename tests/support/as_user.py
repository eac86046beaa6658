"""Runs the command as UID:GID:OTHER_GROUP. It loads first, since Python may be in root's home."""

import importlib
import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))
for name in importlib.import_module("tests.support.preloaded").OF_ONE_DAEMON:
    importlib.import_module(f"spamfilter.{name}")
user, group, other_group = map(int, sys.argv.pop(1).split(":"))
os.setgroups([other_group])
os.setgid(group)
os.setuid(user)
sys.exit(importlib.import_module("spamfilter.cli").main())
