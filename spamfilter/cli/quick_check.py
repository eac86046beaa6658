"""`check < message`, answered by a running daemon before anything heavy is imported.

Procmail starts this once a message, so it imports only what is built in: argparse or platformdirs
alone would double its time. The daemon reads the settings in full, and declines if they are not its
own. listeners/handoff.py gives the protocol.
"""

import _socket
import os
import sys

from spamfilter import __version__

QUIET_STATUS = {"spam": 0, "ham": 1, "unsure": 2}
_VALUED = ("--config", "--data-dir", "--model", "--user")
_PATIENCE = 20  # seconds


def attempt(arguments: list[str]) -> tuple[int | None, bytes | None]:
    """The exit status, or else None and whatever was read from standard input."""
    options = _options(arguments)
    if options is None or sys.stdin is None or os.isatty(0):
        return None, None
    if os.isatty(1) and "--quiet" not in options:
        return None, None
    raw = None
    channel = _socket.socket(_socket.AF_UNIX)
    try:
        config, folder = _find_store(options)
        channel.settimeout(_PATIENCE)
        channel.connect(f"{folder}/check.sock")
        raw = sys.stdin.buffer.read()
        variables = [
            b"%s=%s" % item
            for item in os.environb.items()
            if item[0].startswith(b"SPAMFILTER_") and item[0] != b"SPAMFILTER_CONFIG"
        ]
        flags = (os.fsencode(options.get(name, "")) for name in ("--user", "--model"))
        context = b"\0".join([*flags, config, *variables])
        channel.sendall(b"%s %d %d\n%s" % (__version__.encode(), len(context), len(raw), context))
        channel.sendall(raw)
        line, _, block = b"".join(iter(lambda: channel.recv(1 << 18), b"")).partition(b"\n")
        verdict, replaced, length = line.decode().split()
        if len(block) != int(length):
            return None, raw
    except (OSError, ValueError):
        return None, raw
    finally:
        channel.close()
    if "--quiet" in options:
        return QUIET_STATUS[verdict], raw
    return write_whole(block, memoryview(raw)[int(replaced) :]), raw


def write_whole(*pieces: bytes | memoryview) -> int:
    """Exit status 0 only if every byte was written; Procmail keeps its original otherwise."""
    try:
        for piece in pieces:
            rest = memoryview(piece)
            while rest:
                rest = rest[os.write(1, rest) :]
    except OSError as error:
        print(f"spamfilter: cannot write the message: {error.strerror}", file=sys.stderr)
        return os.EX_TEMPFAIL
    return 0


def _options(arguments: list[str]) -> dict[str, str] | None:
    """None for anything but the plain forms, which the full parser then deals with."""
    options = {}
    rest = iter(arguments)
    for argument in rest:
        name, equals, value = argument.partition("=")
        if argument in ("--quiet", "-q"):
            options["--quiet"] = ""
        elif name in _VALUED and (value := value if equals else next(rest, ""))[:1] not in "-":
            options[name] = value
        elif argument != "-":
            return None
    return options


def _find_store(options: dict[str, str]) -> tuple[bytes, str]:
    """The config file's text, and the likely data folder. This mirrors config/ on Linux."""
    variable, home = os.environ.get, os.path.expanduser("~")
    bases = (variable("XDG_CONFIG_HOME") or f"{home}/.config",
             (variable("XDG_CONFIG_DIRS") or "/etc/xdg").partition(":")[0], "/etc")  # fmt: skip
    usual = (f"{base}/spamfilter/config.toml" for base in bases)
    path = options.get("--config") or variable("SPAMFILTER_CONFIG")
    path = path or next(filter(os.path.exists, usual), "")
    if not path and sys.platform != "linux":
        raise OSError("the usual places differ here")
    config = b""
    if path:
        with open(path, "rb") as file:
            config = file.read()
    if folder := options.get("--data-dir") or variable("SPAMFILTER_DATA_DIR"):
        return config, folder
    for line in config.splitlines():
        name, _, value = line.partition(b"=")
        if name.strip(b" \t\"'\xef\xbb\xbf") == b"data_dir":
            folder = os.fsdecode(value.replace(b"'", b'"').partition(b'"')[2].partition(b'"')[0])
            return config, os.path.join(os.path.dirname(path), os.path.expanduser(folder))
    own = (variable("XDG_DATA_HOME") or f"{home}/.local/share") + "/spamfilter"
    if os.path.exists(f"{own}/ledger.sqlite"):
        return config, own
    shared = (variable("XDG_DATA_DIRS") or "/usr/local/share").partition(":")[0]
    sites = (f"{shared}/spamfilter", "/var/lib/spamfilter")
    return config, next((site for site in sites if os.access(site, os.X_OK)), own)
