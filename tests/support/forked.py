"""The real command, in a process that is forked from one that has loaded its libraries already.

Tests start the command over a thousand times, and loading takes most of each run. What other
programs start, and what needs limits or a script of its own, still starts from nothing.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from pathlib import Path

SPAMFILTER = str(Path(sys.executable).with_name("spamfilter"))
AS_USER = str(Path(__file__).with_name("as_user.py"))
MOST_INPUT = 60_000  # bytes, which fit in a pipe
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.forked", "tests.support.preloaded"])
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command sets it, before it loads numpy


def can_start(command, options):
    is_ours = command[0] == SPAMFILTER or command[1:2] == (AS_USER,)
    return is_ours and options.keys() <= {"cwd", "process_group", "umask"}


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, line, stdout, stderr, stdin=b"", cwd=None, **how):
        self.args = line
        places = os.fspath(cwd or os.getcwd()), os.fspath(stdout), os.fspath(stderr)
        details = line, dict(os.environ), stdin, how, *places
        self._process = _CONTEXT.Process(target=_become, args=details)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


def _become(line, environment, stdin, how, cwd, stdout, stderr):
    from spamfilter.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    assert "spamfilter.listeners.proxy.proxy" not in sys.modules
    if "process_group" in how:
        os.setpgid(0, how["process_group"])
    if "umask" in how:
        os.umask(how["umask"])
    source, sink = os.pipe()
    os.write(sink, stdin)
    os.close(sink)
    outputs = [os.open(path, os.O_WRONLY | os.O_APPEND) for path in (stdout, stderr)]
    for number, opened in enumerate([source, *outputs]):
        if opened != number:
            os.dup2(opened, number)
            os.close(opened)
    os.set_inheritable(0, True)
    sys.argv, sys.stdin = line, open(0, closefd=False)  # noqa: SIM115
    if line[1:2] == [AS_USER]:
        del sys.argv[0]
        runpy.run_path(AS_USER)
    sys.exit(main())
