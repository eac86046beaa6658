"""What the benchmarks share: corpora, the two filters, timing, and the table of results."""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from spamfilter import config
from spamfilter.engine import Engine, Purpose
from spamfilter.evaluation.corpus import from_index
from spamfilter.evaluation.measures import Result
from spamfilter.verdict import Envelope
from training.build import WITHOUT

SPAMFILTER = str(Path(sys.executable).with_name("spamfilter"))
BOGOFILTER_SPAM = 0.99  # its own spam_cutoff


def load(index):
    """The label and bytes of each message, in order of arrival."""
    return [(sample.label, sample.read()) for sample in from_index(str(index))]


def unseen(index):
    """The setting for a starter that was built without this corpus."""
    corpus = Path(index).absolute().parents[1]
    if corpus.name not in WITHOUT:
        return ""
    if not (path := corpus.parent / "starters" / corpus.name).exists():
        raise SystemExit(f"there is no {path}; run `python -m training --left-out {corpus.parent}`")
    return str(path)


def engine_in(folder, **flags):
    engine = Engine(config.combine("", b"", {}, {"data_dir": str(folder), **flags}))
    engine.folder.is_durable = False
    return engine


def lesson(engine, raw, label):
    return engine.teaching(engine.owner).lesson(engine.reader.examine(raw, Purpose.TEACH), label)


def verdict_of(engine, raw, user=None):
    return engine.scanner.scan(raw, Envelope(owner=engine.directory.person(user))).verdict


@contextmanager
def taught(mail, **flags):
    with tempfile.TemporaryDirectory() as folder, engine_in(folder, **flags) as engine:
        if trouble := engine.reader.fetch_meaning():
            raise SystemExit(trouble)
        teach(engine, mail)
        yield engine


def teach(engine, mail, user=None):
    """As `spamfilter train` does."""
    engine.teaching(engine.directory.person(user)).record(
        [lesson(engine, raw, label) for label, raw in mail]
    )


def judge(engine, mail, user=None):
    verdicts = ((label, verdict_of(engine, raw, user)) for label, raw in mail)
    return [Result("", label == "spam", each.verdict, each.score) for label, each in verdicts]


class Bogofilter:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True)
        self.command = ["bogofilter", "-C", "--db-transaction=no", "-d", str(folder)]

    def teach(self, mail):
        for label, flag in (("spam", "-s"), ("ham", "-n")):
            self._bulk([raw for kind, raw in mail if kind == label], flag)

    def judge(self, mail):
        lines = self._bulk([raw for _, raw in mail], "-TT").splitlines()
        scores = (float(line.split()[-1]) for line in lines)
        return [self._result(label, s) for (label, _), s in zip(mail, scores, strict=True)]

    def replay(self, mail):
        """Classify, then learn."""
        for label, raw in mail:
            yield self._result(label, float(self._run(["-TT"], raw) or 0.52))
            self._run(["-s" if label == "spam" else "-n"], raw)

    def _result(self, label, score):
        return Result("", label == "spam", "spam" if score >= BOGOFILTER_SPAM else "ham", score)

    def _bulk(self, raws, flag):
        paths = [self.folder / f"{number}.eml" for number in range(len(raws))]
        for path, raw in zip(paths, raws, strict=True):
            path.write_bytes(raw)
        return self._run(["-b", flag], "".join(f"{path}\n" for path in paths).encode())

    def _run(self, flags, data):
        return subprocess.run([*self.command, *flags], input=data, capture_output=True).stdout


def seconds(command, stdin=os.devnull, allowed=(0,), **options):
    with open(stdin) as source:
        started = time.perf_counter()
        status = subprocess.call(command, stdin=source, stdout=subprocess.DEVNULL, **options)
        spent = time.perf_counter() - started
    if status not in allowed:
        raise SystemExit(f"{command[:3]} exited with {status}")
    return spent


def alternate(rounds, *timers):
    """The median of each, taken in turns so that a busy spell falls on all alike."""
    taken = [[timer() for timer in timers] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*taken, strict=True)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def server(command, port, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), **{**quiet, **options})
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        else:
            raise SystemExit(f"{command[:3]} did not start")
        time.sleep(1)
        yield process
    finally:
        process.terminate()
        process.wait()


def ask_spamd(port, raw, user="root"):
    head = f"CHECK SPAMC/1.5\r\nUser: {user}\r\nContent-length: {len(raw)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", port)) as link:
        link.sendall(head.encode() + raw)
        if b"Spam: " not in link.makefile("rb").read():
            raise SystemExit("spamd gave no verdict")


def family(pid):
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def private_mib(pid):
    """Resident memory, less mapped files."""
    fields = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["RssAnon"].split()[0]) / 1024


def lessons_in(store):
    status = subprocess.check_output([SPAMFILTER, "status", "--json", "--data-dir", store])
    return sum(json.loads(status)["messages"].values())


def row(measure, ours, peer=None, *, unit=""):
    """Print one result, with its ratio if there is a peer."""
    ratio = ours / peer if peer else float("inf") if ours else 0
    beside = "" if peer is None else f"beside {peer:.4g}{unit}, ratio {ratio:.2f}"
    print(f"{measure:58} {f'{ours:.4g}{unit}':>10}  {beside}".rstrip(), flush=True)
