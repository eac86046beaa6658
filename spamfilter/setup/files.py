"""The config file, and the files that keep one person's daemon running."""

import json
import os
import plistlib
import shlex
import sys
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from spamfilter import config
from spamfilter.config import editing
from spamfilter.config.settings import COMMON, Settings
from spamfilter.setup.request import InitRequest
from spamfilter.setup.site import changes
from spamfilter.system.terminal import safe

_AGENT = "~/Library/LaunchAgents/spamfilter.plist"
_BY_LAUNCHD = f"""
or have launchd see to it:
    launchctl bootstrap gui/$(id -u) {_AGENT}"""
_BY_SYSTEMD = """
or have systemd see to it, also while you are logged out:
    systemctl --user enable --now spamfilter
    loginctl enable-linger"""


def config_path(request: InitRequest, usual: str | None = None) -> str:
    places = [usual] if usual else config.config_places()
    path = request.config or os.environ.get("SPAMFILTER_CONFIG")
    return os.path.abspath(path or next(filter(os.path.exists, places), places[0]))


def write_config(request: InitRequest, path: str, chosen: Mapping[str, object]) -> None:
    given = config.combine("", b"", {}, {name: request.flags[name] for name in COMMON})
    chosen = {**chosen, **{x: getattr(given, x) for x in COMMON if request.flags[x]}}
    lines = ["# Settings for spamfilter. A line that starts with # shows the default."]
    for name, field in config.FIELDS.items():
        if name != "accounts":
            value = chosen.get(name) or getattr(Settings(), name)
            remark = "" if chosen.get(name) else "#"
            lines.append(f"\n# {field.metadata['doc']}\n{remark}{name} = {toml(value)}")
    write(path, "\n".join(lines) + "\n")


def set_config(
    request: InitRequest, values: Mapping[str, object], defaults: Mapping[str, object]
) -> None:
    """`defaults` are for the settings that the file does not name. Its remarks are kept."""
    if os.path.exists(request.config):
        written = editing.change(request.config, values, defaults)
        path = safe(request.config)
        print(f"Changed {path}:" if written else f"Keeping {path} as it is.")
    else:
        written = {name: value for name, value in {**defaults, **values}.items() if value}
        write_config(request, request.config, written)
    for name, value in written.items():
        print(f"    {name} = {safe(toml(value))}")


def toml(value: object) -> str:
    return json.dumps("" if value is None else value, ensure_ascii=False)


def write(path: str, text: str, mode: int = 0o644, *, replace: bool = False) -> None:
    if replace and changes.read(path) not in (None, text):
        os.unlink(path)
    if os.path.lexists(path):
        print(f"Keeping {safe(path)} as it is.")
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            file.write(os.fsencode(text))
    except OSError:
        os.unlink(path)  # or the next run would keep an empty file
        raise
    print(f"Wrote {safe(path)}.")


def command(request: InitRequest, name: str) -> list[str]:
    """How another program must call us to reach the same store."""
    is_script = sys.argv[0].endswith("spamfilter")
    program = [os.path.abspath(sys.argv[0])] if is_script else [sys.executable, "-m", "spamfilter"]
    flags = [] if request.config in config.config_places() else ["--config", request.config]
    flags += (
        ["--data-dir", os.path.abspath(request.flags["data_dir"])]
        if request.flags["data_dir"]
        else []
    )
    return [*program, name, *flags, *(["--user", request.user] if request.user else [])]


def unit(request: InitRequest, name: str) -> str:
    """One of the units in the package, which starts this very installation."""
    text = files("spamfilter").joinpath("systemd", name).read_text("utf-8")
    line = shlex.join(command(request, "serve")).replace("%", "%%").replace("$", "$$")
    return text.replace("/usr/bin/env spamfilter serve", line)


def user_units() -> Path:
    return Path(config.config_places()[0]).parents[1] / "systemd/user"


def write_user_unit(request: InitRequest) -> None:
    """Write a unit only for the usual config file. Another may be a second set-up or a test."""
    if request.config != config.config_places()[0]:
        return
    if sys.platform == "darwin":
        write(os.path.expanduser(_AGENT), launch_agent(request))
    else:
        write(str(user_units() / "spamfilter.service"), unit(request, "user/spamfilter.service"))


def launch_agent(request: InitRequest) -> str:
    """launchd.plist(5)."""
    agent = {
        "Label": "spamfilter",
        "ProgramArguments": command(request, "serve"),
        "EnvironmentVariables": {"PATH": os.pathsep.join(os.get_exec_path())},
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": 90,
        "StandardErrorPath": os.path.expanduser("~/Library/Logs/spamfilter.log"),
    }
    return plistlib.dumps(agent).decode()


def to_keep_running(request: InitRequest) -> str:
    line = f"    {shlex.join(command(request, 'serve'))}"
    if request.config != config.config_places()[0]:
        return line
    return line + (_BY_LAUNCHD if sys.platform == "darwin" else _BY_SYSTEMD)


def propose(*proposals: str | None) -> None:
    for text in filter(None, proposals):
        print(f"\n{safe(text)}")
