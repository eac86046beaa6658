"""What an install has with no checkout at hand: the units, the man page, and `init --site`."""

import os
import re
import shutil
import sys
import zipfile

from spamfilter import config
from tests.support import manual
from tests.support.mail import ROOT, SPAM, maildir
from tests.support.programs import need
from tests.support.running import SPAMFILTER, counts, run


def test_the_man_page_has_every_command_and_flag():
    def names(text):
        return {*re.findall(r"\\-\\-[\w\\-]+|spamfilter [a-z]+\\fR", text)}

    assert names((ROOT / "spamfilter/spamfilter.1").read_text()) == names(manual.page()), "make man"


def test_the_wheel_holds_the_units_and_the_man_page_and_sets_up_a_site(empty_store, folder):
    run("-m", "hatchling", "build", "-t", "wheel", "-d", folder, command=[sys.executable], cwd=ROOT)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
        assert [x for x in archive.namelist() if x.endswith("share/man/man1/spamfilter.1")]
    script = "import sys, spamfilter.cli as cli; print(cli.__file__); sys.exit(cli.main())"
    flags = ("init", "--site", "--trial", "--config", folder / "c.toml", "--units", folder)
    said = run("-c", script, *flags, command=[sys.executable], cwd=folder / "site").stdout.decode()
    assert said.startswith(str(folder / "site")) and "postconf" in said and "pool = true" in said
    written = config.load({"config": folder / "c.toml"})
    assert written.trial and written.milter
    assert f"serve --config {folder}/c.toml" in (folder / "spamfilter.service").read_text()


def test_a_site_reads_private_maildirs_with_the_least_that_it_needs(
    empty_store, folder, public_config
):
    setpriv, analyze = need("setpriv", root=True), need("systemd-analyze")
    pattern = f"{folder}/home/{{user}}"

    def access():
        shutil.rmtree(folder / "units", ignore_errors=True)
        run(
            "init",
            "--site",
            "--maildir",
            pattern,
            "--config",
            folder / "c",
            "--units",
            folder / "units",
        )
        assert (
            b"spamfilter"
            not in run("verify", folder / "units/spamfilter.service", command=[analyze]).stderr
        )
        return (folder / "units/spamfilter.service.d/read-mail.conf").read_text()

    for number, name in enumerate(["kim", "sam"]):
        home = maildir(folder / "home" / name)
        (maildir(home / ".Junk") / "cur/a").write_bytes(SPAM)
        (
            run("-R", 61_002 + number, home, command=["chown"]),
            run("-R", "go=", home, command=["chmod"]),
        )
        assert number or "User=61002" in access()
    (capability,) = re.findall(r"^AmbientCapabilities=CAP_(\w+)", access(), re.M)
    empty_store.mkdir(), os.chown(empty_store, 61_001, 61_001)
    granted = [f"--{kind}-caps=+{capability.lower()}" for kind in ("inh", "ambient")]
    unprivileged = [setpriv, "--reuid=61001", "--regid=61001", "--clear-groups", *granted]
    run("watch", "--once", "--config", folder / "c", command=[*unprivileged, SPAMFILTER])
    assert [counts("--user", name)["spam"] for name in ("kim", "sam")] == [1, 1]
    run(folder / "home/kim/.Junk/cur/a", command=[*unprivileged, "rm", "-f"], status=1)
