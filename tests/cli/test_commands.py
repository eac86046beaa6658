import json
import os
import pty
import shlex
import shutil
import socket
import subprocess
import sys

import pytest

import spamfilter
from spamfilter import config
from spamfilter.cli.dispatch import COMMANDS, build_parser
from tests.support.mail import DOUBTFUL, HAM, ROOT, SAMPLES, SPAM, header, maildir, note, unstamped
from tests.support.running import SPAMFILTER, counts, judged, run


def test_check_stamps_or_answers_by_status(store):
    for raw, word, status in ((SPAM, "Yes", 0), (HAM, "No", 1), (DOUBTFUL, "Unsure", 2)):
        stamped = run("check", stdin=raw).stdout
        assert (header(stamped, "X-Spam"), unstamped(stamped)) == (word, raw)
        assert run("check", "--quiet", stdin=raw, status=status).stdout == b""


def test_check_with_no_store_goes_by_the_starter_and_makes_none(empty_store):
    stamped = run("check", stdin=SPAM).stdout
    assert [header(stamped, x) for x in ("X-Spam", "X-Spam-Reason")] == ["Yes", "starter"]
    said = run("status").stdout
    assert b"10 more spam and 10 more ham" in said and b"cannot know yet" in said
    assert not empty_store.exists()


@pytest.mark.parametrize(
    ("no_color", "start"), [("", b"\x1b[31mspam"), ("1", b"spam (probability")]
)
def test_check_prints_the_verdict_on_a_terminal(store, no_color, start):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run([SPAMFILTER, "check"], input=SPAM, stdout=theirs, env=environment, check=True)
    assert os.read(ours, 999).startswith(start)
    os.close(ours), os.close(theirs)


def test_bulk_work_on_every_core_gives_the_same_results_in_order(store, folder):
    (folder / "many").mkdir()
    for number in range(300):
        (folder / f"many/{number:03}").write_bytes(note(f"prize {number}"))
    lines = [*map(json.loads, run("check", "--json", folder / "many").stdout.splitlines())]
    assert [line["path"][-3:] for line in lines] == [f"{number:03}" for number in range(300)]
    assert {**lines[299], "path": "-"} == judged(note("prize 299"))
    assert set(lines[0]) == {"path", "verdict", "probability", "score", "label", "reason"}
    assert b"Learned 300" in run("train", "--label", "notes", folder / "many").stdout
    assert b"Forgot 300" in run("forget", folder / "many").stdout


def test_explain_adds_up_in_every_form(store):
    found = json.loads(run("explain", "--json", stdin=SPAM).stdout)
    for name in ("terms", "features"):
        assert sum(each["weight"] for each in found[name]) == pytest.approx(found["score"])
    _, terms, features = run("explain", stdin=SPAM).stdout.split(b"\n\n")
    assert b"wording: its words" in terms
    for lines in terms.splitlines(), features.splitlines()[1:]:
        *parts, total = [float(line.split()[0]) for line in lines]
        assert sum(parts) == pytest.approx(total, abs=0.02)


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("check --nonsense", 64, "--nonsense"),
        ("check --model x", 64, "nb-set"),
        ("check no-such-file", 66, "no-such-file"),
        ("check --config no-such-file", 78, "no-such-file"),
        ("train", 64, "--spam"),
        ("train --spam no-such-file", 66, "no-such-file"),
        ("train --label eyes -", 64, "'yes'"),
        ("serve", 64, "--listen"),
        ("serve --listen 25", 64, "HOST:PORT"),
        ("serve --listen 127.0.0.1:0", 64, "--relay"),
        ("serve --spamd 0.0.0.0:0", 78, "--allow"),
        ("watch --once --spam no-such-folder", 0, "no-such-folder"),
        ("senders --allow example", 64, "@example.org"),
        ("senders --import no-such-file", 66, "no-such-file"),
        ("lessons --since whenever", 64, "tuesday"),
        ("lessons --forget", 64, "--since"),
        ("sort no-such-folder", 66, "no-such-folder"),
        ("compare", 66, "--spam"),
        ("users --spam-threshold 0.9", 64, "--user"),
        ("users --user kim --spam-threshold 9", 64, "between 0 and 1"),
        ("users --link kim", 64, "--web"),
        ("serve --spamd 192.0.2.1:1 --allow 192.0.2.0/24", 75, "bring it up"),
        ("eval no-such-index", 66, "no-such-index"),
        ("imap --once", 78, "--server"),
        ("log", 66, "--web"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(empty_store, line, status, cause):
    (said,) = run(*line.split(), status=status).stderr.decode().splitlines()
    assert cause in said


def test_a_busy_port_is_named(empty_store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"{address} (--spamd)".encode() in run("serve", "--spamd", address, status=75).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [("modle = 'nb-set'", "did you mean 'model'"), ("workers = 'x'", "workers"), ("[", "TOML")],
)
def test_a_wrong_config_is_named(empty_store, folder, text, cause):
    (folder / "c").write_text(text)
    assert cause.encode() in run("status", "--config", folder / "c", status=78).stderr


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_flag_beats_the_environment_which_beats_the_file(folder, monkeypatch, codec):
    (folder / "c").write_bytes('# réglages\r\nmodel = "nb-set"\r\ndata_dir = "d"'.encode(codec))
    from_file = config.load({"config": folder / "c"})
    assert (from_file.model, from_file.data_dir) == ("nb-set", str(folder / "d"))
    monkeypatch.setenv("SPAMFILTER_MODEL", "nb-count")
    assert config.load({"config": folder / "c"}).model == "nb-count"
    assert config.load({"config": folder / "c", "model": "default"}).model == "default"


def test_init_sets_up_a_new_user_and_overwrites_nothing(empty_store, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("SPAMFILTER_CONFIG", str(folder / "new/config.toml"))
    assert b"found no maildir" in run("init", status=66).stderr
    inbox = maildir(folder / "Maildir")
    (
        shutil.copytree(SAMPLES / "Spam", inbox / ".Junk"),
        shutil.copytree(SAMPLES / "Ham", inbox / ".Ham"),
    )
    for number, path in enumerate(sorted(inbox.glob(".*/cur/*"), key=lambda path: path.name)):
        os.utime(path, (1e9 + number,) * 2)
    said = run("init").stdout.decode()
    assert "spam caught; 0 of" in said and f"| {SPAMFILTER} check" in said
    assert counts() == {"spam": 32, "ham": 32}
    assert config.load({}).spam == (str(inbox / ".Junk"),)
    (folder / "new/config.toml").write_text("# mine")
    run("init")
    assert (folder / "new/config.toml").read_text() == "# mine"


def test_doctor_says_what_is_wrong(store, serve, sink):
    flags = ("--listen", "127.0.0.1:0", "--relay", sink.address)
    serve(*flags)
    assert run("doctor", *flags).stdout.count(b"ok ") == 5
    sink.replies = {b"EHLO": b"421 Closed"}
    assert b"wrong  the next hop" in run("doctor", *flags, status=78).stdout
    assert b"another program has" in run("doctor", "--spamd", sink.address, status=78).stdout


def test_every_command_has_examples_that_parse():
    parser = build_parser()
    for name in COMMANDS:
        doc = sys.modules[f"spamfilter.cli.{name}"].__doc__
        lines = [
            line.split(" spamfilter ", 1)[1] for line in doc.split("example", 1)[1].splitlines()[1:]
        ]
        for line in lines:
            words = shlex.split(
                line.split("   ")[0].split(" <")[0].split(" >")[0].replace(" +%F", "")
            )
            assert parser.parse_args(words).command == name
        assert lines


def test_version_and_completion(folder):
    assert run("--version").stdout.decode() == f"spamfilter {spamfilter.__version__}\n"
    (folder / "script").write_bytes(run("completion", "bash").stdout)
    ask = "COMP_WORDS=(spamfilter train --sp); COMP_CWORD=2; _shtab_spamfilter; echo $COMPREPLY"
    assert run("-c", f". {folder}/script; {ask}", command=["bash"]).stdout == b"--spam\n"
    for shell in ("zsh", "fish", "tcsh"):
        assert b"spam-threshold" in run("completion", shell).stdout


def test_the_demo_shows_a_move_being_learned():
    said = run(ROOT / "demo.py", command=[sys.executable]).stdout.decode()
    first, again = [line for line in said.splitlines() if "spam-conference.eml   X" in line]
    assert first.endswith("inbox") and again.endswith("Junk")
