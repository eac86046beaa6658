"""Running the real command and the real daemon."""

import ast
import inspect
import json
import os
import re
import smtplib
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import pytest

from tests.support.forked import AS_USER, MOST_INPUT, SPAMFILTER, Forked, can_start

GROUP = 61_000


def run(*arguments, stdin=b"", status=0, command=(SPAMFILTER,), **options):
    line = [*command, *map(str, arguments)]
    if can_start(command, options) and len(stdin) <= MOST_INPUT:
        result = _run_forked(line, stdin, **options)
    else:
        result = subprocess.run(line, input=stdin, capture_output=True, timeout=120, **options)
    assert status in (None, result.returncode), (result.returncode, result.stdout, result.stderr)
    assert b"Traceback" not in result.stderr, result.stderr.decode()
    return result


def _run_forked(line, stdin, **options):
    with NamedTemporaryFile() as stdout, NamedTemporaryFile() as stderr:
        process = Forked(line, stdout.name, stderr.name, stdin, **options)
        try:
            status = process.wait(120)
        finally:
            process.kill()
        return subprocess.CompletedProcess(line, status, stdout.read(), stderr.read())


def as_user(user):
    if os.geteuid() != 0:
        pytest.skip("acting as another user needs root")
    return (sys.executable, AS_USER, f"{user}:{user}:{GROUP}")


def counts(*arguments):
    return json.loads(run("status", "--json", *arguments).stdout)["messages"]


def judged(raw, *arguments):
    return json.loads(run("check", "--json", *arguments, stdin=raw).stdout)


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"after {seconds} s, {_last_value(condition, result)}")
        time.sleep(0.03)
    return result


def _last_value(condition, result):
    """Its source and its value; and since False says little, what each operand in it gives now."""
    code = getattr(condition, "__code__", None)
    if not (code and code.co_name == "<lambda>"):
        return f"{condition!r} still gives {result!r}"
    tree = ast.parse(Path(code.co_filename).read_text())
    lambdas = (x for x in ast.walk(tree) if isinstance(x, ast.Lambda))
    body = next(x for x in lambdas if x.lineno == code.co_firstlineno).body
    names = condition.__globals__ | inspect.getclosurevars(condition).nonlocals
    lines = [f"{ast.unparse(body)} still gives {result!r}"]
    for part in ast.iter_child_nodes(body):
        if isinstance(part, ast.expr) and not isinstance(part, ast.Constant):
            with suppress(Exception):
                if not callable(value := eval(ast.unparse(part), names)):
                    lines.append(f"  {ast.unparse(part)} is {value!r:.2000}")
    return "\n".join(lines)


def free_port():
    """Below the range that the kernel hands out, and apart from other test processes' ports."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    for step in _STEPS:
        port = 12_000 + worker % 40 * 500 + step % 500
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise AssertionError("no free port")


_STEPS = iter(range(100_000))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def children_of(pid):
    listings = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for listing in listings for child in listing.read_text().split()]


class Daemon:
    def __init__(self, log_path, *arguments, command=(SPAMFILTER, "serve"), **options):
        self._log_path = log_path
        line = [*command, *map(str, arguments)]
        with open(log_path, "wb") as log:
            if can_start(command, options):
                self.process = Forked(line, os.devnull, log_path, **options)
            else:
                self.process = subprocess.Popen(line, stderr=log, **options)

    @property
    def log(self):
        return self._log_path.read_text()

    def wait_until_ready(self):
        eventually(
            lambda: re.search(r'ready store|ready \w+=|"ready"', self.log) or self.process.poll()
        )
        assert self.process.poll() is None, self.log
        return self

    def port(self, door="listen"):
        return int(re.findall(rf'\b{door}(?:=|": ")127.0.0.1:(\d+)', self.log)[-1])

    def children(self):
        return children_of(self.process.pid)

    def smtp(self):
        client = smtplib.SMTP("127.0.0.1", self.port(), "client.example", timeout=60)
        client.ehlo()
        return client

    def send(self, raw, to=("sam@example.net",), sender="ada@example.org"):
        with self.smtp() as client:
            return client.sendmail(sender, list(to), raw)

    def talk(self, data, door="listen", until=None):
        """Send `data` at once, and read until the daemon hangs up or has said `until`."""
        with socket.create_connection(("127.0.0.1", self.port(door)), 60) as link:
            link.sendall(data)
            heard = b""
            while not (until and until in heard) and (more := link.recv(65_536)):
                heard += more
            return heard

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
        return self.process.wait(90)
