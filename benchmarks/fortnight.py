"""A site's first fortnight, on real Postfix, Dovecot and systemd, set up as the README says.

    python -m benchmarks.fortnight CORPORA

It needs root, and what tests/support/machine.py needs. That machine has spamfilter installed, with
a starter that never saw the corpus. A day takes a few seconds, and `settle_days` shrinks with it.
"""

import argparse
import random
import re
import time
import tomllib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import load, unseen
from spamfilter.config.settings import Settings
from tests.support.machine import DOMAIN, LMTP, USERS, VIRTUAL, Machine
from tests.support.mail import ROOT

DAYS = 14
JUNKERS, RESCUERS, IDLE = ("ada", "bob", "eve"), ("ada", "bob", "eve", "kim"), "sam"
_ALIASES = {"info": ["ada"], "team": ["ada", "bob"]}
_SHARED, _BY_ALIAS = 0.15, 0.1
_OF_STRANGERS = 0.2  # of the good mail: receipts and newsletters from other mailboxes


class Letter(NamedTuple):
    day: int
    label: str
    raw: bytes
    to: list[str]

    @property
    def readers(self):
        return sorted({user for name in self.to for user in _ALIASES.get(name, [name])})


def chosen(corpora, name, seed, good=300, spam=150):
    """A stretch of the corpus, in its own order, from a place that the seed picks."""
    draw, mail = random.Random(seed), load(corpora / name / "full/index")
    start = draw.uniform(0.15, 0.85)
    strangers = [x for s in ("receipts", "newsletters") for x in load(corpora / s / "full/index")]
    runs = [draw.sample(strangers, round(good * _OF_STRANGERS))]
    for label, count in (("ham", good - len(runs[0])), ("spam", spam)):
        some = [each for each in mail if each[0] == label]
        runs.append(some[int(start * len(some)) :][:count])
    return dealt(runs, draw)


def dealt(runs, draw, days=DAYS):
    """Each run is spread evenly over the days."""
    timed = [((n + draw.random()) / len(run), x) for run in runs for n, x in enumerate(run)]
    letters = []
    for when, (label, raw) in sorted(timed):
        chance, to = draw.random(), [draw.choice(USERS)]
        if chance < _SHARED:
            to = draw.choice([["team"], draw.sample(USERS, 2), draw.sample(USERS, 3)])
        elif chance < _SHARED + _BY_ALIAS:
            to = ["info"]
        letters.append(Letter(int(when * days), label, raw, to))
    return letters


def set_up(machine, seconds_a_day):
    """Returns how many commands it took, with the installing that the machine stands in for."""
    section = (ROOT / "README.md").read_text().partition("### [A mail server]")[2]
    install, *commands = section.split("```")[1].strip().splitlines()[1:]
    assert "pipx install" in install
    for command in commands:
        machine.run(command.removeprefix("sudo "))
    written = tomllib.loads(machine.path("/etc/spamfilter/config.toml").read_text())
    days = written.get("settle_days", Settings().settle_days) * seconds_a_day / 86_400
    machine.run(f"systemctl set-environment SPAMFILTER_SETTLE_DAYS={days}")
    machine.run("systemctl restart spamfilter")
    return 1 + len(commands)


def play(machine, letters, seconds_a_day):
    """Yield each copy's letter and reader, and whether it went to Junk. All read each evening."""
    clients, started = {name: machine.imap(f"{name}@{DOMAIN}") for name in USERS}, time.monotonic()
    for day in range(letters[-1].day + 1):
        todays = {n: letter for n, letter in enumerate(letters) if letter.day == day}
        for number, letter in todays.items():
            machine.send(_on_the_wire(letter.raw, number), letter.to)
        machine.wait_for_delivery()
        places = {}
        for name, client in clients.items():
            for folder, uid, number in _unread(client):
                places.setdefault(number, {})[name] = folder
                _handle(client, name, folder, uid, todays[number].label)
        for number, letter in todays.items():
            assert sorted(places[number]) == letter.readers, "mail went astray"
            yield from ((letter, name, place == "Junk") for name, place in places[number].items())
        time.sleep(max(started + (day + 1) * seconds_a_day - time.monotonic(), 1))


def _on_the_wire(raw, number):
    """Postfix would take a `From ` line for the end of the headers, and these fields for a loop."""
    raw = re.sub(rb"\AFrom .*\n", b"", raw)
    head, gap, body = re.sub(rb"\r?\n", b"\r\n", raw).partition(b"\r\n\r\n")
    head = re.sub(rb"(?im)^Delivered-To:", b"X-Was-Delivered-To:", head)
    return b"X-Letter: %d\r\n%s%s%s" % (number, head, gap, body)


def _unread(client):
    found = []
    for folder in ("INBOX", "Junk"):
        client.select_folder(folder)
        fetched = client.fetch(client.search("UNSEEN"), ["BODY[HEADER.FIELDS (X-LETTER)]"])
        for uid, data in fetched.items():
            (field,) = (value for name, value in data.items() if name.startswith(b"BODY"))
            found.append((folder, uid, int(field.split()[1])))
    return found


def _handle(client, name, folder, uid, label):
    right = "Junk" if label == "spam" else "INBOX"
    if folder != right and name in (JUNKERS if label == "spam" else RESCUERS):
        client.select_folder(folder)
        client.move([uid], right)


def tally(fates):
    counts = Counter()
    for letter, reader, is_junked in fates:
        week = 1 + letter.day // 7
        groups = [week, "idle"] if week == 2 and reader == IDLE else [week]
        for group in groups if letter.label == "spam" else ["good"]:
            counts.update({(group, "all"): 1, (group, "junked"): is_junked})
    return counts


def report(title, counts):
    caught = (counts[x, "junked"] / max(counts[x, "all"], 1) for x in (1, 2, "idle"))
    shares = "first week {:.0%}, second {:.0%}, idle user {:.0%}".format(*caught)
    lost = f"good mail lost {counts['good', 'junked']} of {counts['good', 'all']}"
    print(f"{title:24} spam caught: {shares}; {lost}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--sources", nargs="+", default=["drivers", "nvdimm", "spamassassin"])
    parser.add_argument("--seeds", type=int, default=4, help="fortnights for each source")
    parser.add_argument("--seconds-a-day", type=float, default=4)
    args = parser.parse_args()
    for name in args.sources:
        total, starter = Counter(), unseen(args.corpora / name / "full/index")
        for seed in range(args.seeds):
            with Machine(VIRTUAL, LMTP, starter=starter) as machine:
                commands = set_up(machine, args.seconds_a_day)
                counts = tally(play(machine, chosen(args.corpora, name, seed), args.seconds_a_day))
            report(f"{name} {seed}, {commands} commands", counts)
            total.update(counts)
        report(f"{name}, in all", total)


if __name__ == "__main__":
    main()
