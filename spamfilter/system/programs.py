"""Running the machine's own programs, such as Postfix's and Dovecot's."""

import os
import shutil
import subprocess

from spamfilter.errors import ConfigError, TemporaryError

_ALSO_IN = ("/usr/sbin", "/usr/local/sbin", "/sbin")


def find(name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *_ALSO_IN]))


def run(
    name: str, *arguments: str, given: str = "", seconds: float = 60
) -> subprocess.CompletedProcess[str]:
    if not (path := find(name)):
        raise ConfigError(f"there is no program {name}; install it, or add its folder to PATH")
    try:
        return subprocess.run(
            [path, *arguments],
            input=given,
            capture_output=True,
            timeout=seconds,
            encoding="utf-8",
            errors="surrogateescape",
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = error.strerror if isinstance(error, OSError) else "it gave no answer"
        raise TemporaryError(f"cannot run {name}: {cause}; try again later") from None


def output(name: str, *arguments: str, seconds: float = 60) -> str:
    done = run(name, *arguments, seconds=seconds)
    if done.returncode:
        raise TemporaryError(f"`{name} {' '.join(arguments)}` failed: {complaint(done)}")
    return done.stdout


def complaint(done: subprocess.CompletedProcess[str]) -> str:
    return " ".join(done.stderr.strip().splitlines()[-2:]) or f"exit status {done.returncode}"
