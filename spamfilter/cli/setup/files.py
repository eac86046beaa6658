"""The config file and the systemd unit. Nothing that is there is overwritten."""

import argparse
import json
import os
import shlex
import sys
from collections.abc import Mapping
from importlib.resources import files

from spamfilter import config
from spamfilter.cli.options import COMMON
from spamfilter.cli.terminal import safe
from spamfilter.settings import Settings


def config_path(args: argparse.Namespace, usual: str | None = None) -> str:
    places = [usual] if usual else config.config_places()
    path = args.config or os.environ.get("SPAMFILTER_CONFIG")
    return os.path.abspath(path or next(filter(os.path.exists, places), places[0]))


def write_config(args: argparse.Namespace, path: str, chosen: Mapping[str, object]) -> None:
    given = config.combine("", b"", {}, {name: getattr(args, name) for name in COMMON})
    chosen = {**chosen, **{x: getattr(given, x) for x in COMMON if getattr(args, x)}}
    lines = ["# Settings for spamfilter. A line that starts with # shows the default."]
    for name, field in config.FIELDS.items():
        if name != "accounts":
            value, remark = (
                chosen.get(name) or getattr(Settings(), name),
                "#" * (not chosen.get(name)),
            )
            lines.append(f"\n# {field.metadata['doc']}\n{remark}{name} = {toml(value)}")
    write(path, "\n".join(lines) + "\n")


def toml(value: object) -> str:
    return json.dumps("" if value is None else value, ensure_ascii=False)


def write(path: str, text: str, mode: int = 0o644) -> None:
    if os.path.lexists(path):
        print(f"Keeping {safe(path)} as it is.")
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(os.fsencode(text))
    print(f"Wrote {safe(path)}.")


def command(args: argparse.Namespace, name: str) -> list[str]:
    """How another program must call us to reach the same store."""
    is_script = sys.argv[0].endswith("spamfilter")
    program = [os.path.abspath(sys.argv[0])] if is_script else [sys.executable, "-m", "spamfilter"]
    flags = [] if args.config in config.config_places() else ["--config", args.config]
    flags += ["--data-dir", os.path.abspath(args.data_dir)] if args.data_dir else []
    return [*program, name, *flags, *(["--user", args.user] if args.user else [])]


def unit(args: argparse.Namespace, name: str) -> str:
    """One of the units in the package, which starts this very installation."""
    text = files("spamfilter").joinpath("systemd", name).read_text("utf-8")
    line = shlex.join(command(args, "serve")).replace("%", "%%").replace("$", "$$")
    return text.replace("/usr/bin/env spamfilter serve", line)


def write_user_unit(args: argparse.Namespace) -> None:
    """Beside the usual config file only: with another, this may be a second set-up or a test."""
    if args.config == config.config_places()[0]:
        folder = os.path.dirname(os.path.dirname(args.config))
        write(f"{folder}/systemd/user/spamfilter.service", unit(args, "user/spamfilter.service"))


def to_keep_running(args: argparse.Namespace) -> str:
    line = f"    {shlex.join(command(args, 'serve'))}"
    if args.config != config.config_places()[0]:
        return line
    return f"{line}\nor have systemd see to it:\n    systemctl --user enable --now spamfilter"


def propose(*proposals: str | None) -> None:
    for text in filter(None, proposals):
        print(f"\n{safe(text)}")
