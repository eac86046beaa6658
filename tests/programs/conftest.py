import os

import pytest

from tests.support.programs import debian_13, need, open_folder


@pytest.fixture
def chroot(request, folder, monkeypatch):
    """For version 2.4, whose programs are then the first in PATH."""
    if getattr(request, "param", "") != "2.4":
        return None
    (folder / "bin").mkdir()
    own_programs = [f"/usr/lib/dovecot/{name}" for name in ("imap", "dovecot-lda")]
    for name in ("doveconf", "doveadm", "sievec", *own_programs):
        own = f'case "$*" in *libexec_dir) echo {folder}/bin; exit; esac'
        script = folder / "bin" / os.path.basename(name)
        script.write_text(f'#!/bin/sh\n{own}\nexec {need("chroot")} {debian_13()} {name} "$@"\n')
        script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
    return debian_13()


@pytest.fixture
def place(chroot):
    """A folder that Dovecot sees under the same path."""
    with open_folder(chroot and f"{chroot}/tmp") as path:
        yield path
