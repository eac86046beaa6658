"""An ADDRESS is HOST:PORT or unix:PATH. SIGHUP reloads the settings; SIGTERM lets
the mail under way finish, and stops.

examples:
  spamfilter serve --listen 127.0.0.1:10025 --relay 127.0.0.1:10026
  spamfilter serve --listen 127.0.0.1:2525 --deliver ~/Maildir --spam ~/Maildir/.Junk
  spamfilter serve --milter 127.0.0.1:11340 --spamd 127.0.0.1:783 --web 127.0.0.1:8025
"""

import argparse

from spamfilter.cli import options
from spamfilter.config.settings import LISTENERS
from spamfilter.daemon.supervisor import Daemon

_GROUPS = {
    "listeners": " ".join(LISTENERS) + " allow socket_mode spamd_teach tls_cert tls_key",
    "where mail goes": "relay deliver relay_tls relay_ca relay_user relay_password_file",
    "verdicts": "spam_threshold ham_threshold reject_threshold exempt_clients exempt_recipients",
    "running": "workers max_size max_memory max_connections idle_timeout relay_timeout log_format",
    "users": "postfix ignore_domain mail_accounts history",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for title, names in _GROUPS.items():
        options.add_settings(parser.add_argument_group(title), *names.split())
    options.add_watcher(parser)


def run(args: argparse.Namespace) -> None:
    Daemon(lambda: options.settings_of(args), args.user).run()
