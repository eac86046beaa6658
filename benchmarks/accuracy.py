"""The accuracy table of docs/accuracy.md, with bogofilter in the same run.

Run it under `eatmydata`, which spares bogofilter a sync for each message.
"""

import argparse
import html
import random
import tempfile
import textwrap
from email import message_from_bytes
from itertools import count
from pathlib import Path

from benchmarks.common import Bogofilter, engine_in, judge, lesson, load, row, teach
from spamfilter import config
from spamfilter.evaluation.corpus import from_index
from spamfilter.evaluation.measures import summarise
from spamfilter.evaluation.simulation import Teacher, simulate
from spamfilter.models import default

SETTINGS = config.combine("", b"", {}, {"data_dir": "unused"})
HIDING = ("display:none", "font-size:0", "visibility:hidden", "color:#ffffff", "opacity:0")


def replayed(index, **teacher):
    return list(simulate(SETTINGS, from_index(str(index)), Teacher(**teacher)))


def online(index, mail, fresh):
    ours, theirs = replayed(index), list(Bogofilter(fresh()).replay(mail))
    full, peer = summarise(ours), summarise(theirs)
    row("(1-ROCA)%", full.roca, peer.roca, at_most=0.5)
    row("ham called spam", full.ham_lost, peer.ham_lost)
    row("spam not called spam", full.spam_missed, peer.spam_missed, at_most=0.5)
    labels = [label for label, _ in mail]
    start = next(n for n in count() if min(map(labels[:n].count, ("spam", "ham"))) >= 10)
    missed = (summarise(results[start:]).spam_missed for results in (ours, theirs))
    row(f"  the same, from message {start}, when 10 of each are known", *missed, at_most=0.5)
    noisy = [summarise(replayed(index, mislabel=0.05, seed=seed)).roca for seed in range(3)]
    row("5% of labels wrong (mean of 3), beside clean labels", sum(noisy) / 3, peer.roca, at_most=1)
    lazy = summarise(replayed(index, mistakes_only=True))
    row("mistakes and unsure only, beside our own figure", lazy.roca, full.roca, at_most=2)
    return full.ham_lost, peer.ham_lost


def cold_start(mail, fresh):
    ours = theirs = 0
    for seed in range(10):
        draw = random.Random(seed)
        kinds = (
            [n for n, (its, _) in enumerate(mail) if its == label] for label in ("spam", "ham")
        )
        chosen = {number for kind in kinds for number in draw.sample(kind, 25)}
        lessons = [mail[number] for number in sorted(chosen)]
        rest = [each for number, each in enumerate(mail) if number not in chosen]
        peer = Bogofilter(fresh())
        peer.teach(lessons)
        theirs += summarise(peer.judge(rest)).roca / 10
        with engine_in(fresh()) as engine:
            teach(engine, lessons)
            ours += summarise(judge(engine, rest)).roca / 10
    row("cold start, 25 and 25 (mean of 10)", ours, theirs, at_most=0.8)


def rewritten(raw, change):
    """The message with `change(text, is_html)` as its body, or None if it has several parts."""
    parsed = message_from_bytes(raw)
    if parsed.is_multipart() or parsed.get_content_maintype() != "text":
        return None
    text = parsed.get_payload(decode=True).decode("latin-1")
    text, is_html = change(text, parsed.get_content_subtype() == "html")
    del parsed["Content-Transfer-Encoding"]
    if is_html:
        parsed.set_type("text/html")
    head = "".join(f"{name}: {value}\n" for name, value in parsed.raw_items())
    return f"{head}\n".encode("ascii", "surrogateescape") + text.encode("latin-1", "replace")


def padding(mail, engine, peer):
    draw = random.Random(0)
    texts = [engine.examine(raw).content.text.split() for label, raw in mail if label == "ham"]
    texts = [textwrap.fill(" ".join(words[:200]), 72) for words in texts if len(words) >= 200]

    def visible(text, is_html):
        words = draw.choice(texts)
        return text + "\n" + (f"<p>{html.escape(words)}</p>" if is_html else words), is_html

    def as_html(text, is_html):
        return text if is_html else f"<pre>{html.escape(text)}</pre>", True

    def hidden(text, is_html):
        block = f'<div style="{draw.choice(HIDING)}">{html.escape(draw.choice(texts))}</div>'
        return as_html(text, is_html)[0] + block, True

    def lost(judge_with, before, after):
        spam = [raw for label, raw in mail if label == "spam" and rewritten(raw, before)]
        draw.seed(0)
        both = [judge_with([("spam", rewritten(raw, c)) for raw in spam]) for c in (before, after)]
        caught = [b for a, b in zip(*both, strict=True) if a.verdict == "spam"]
        return sum(result.verdict != "spam" for result in caught), len(caught)

    ours, caught = lost(lambda some: judge(engine, some), lambda *same: same, visible)
    theirs, their_caught = lost(peer.judge, lambda *same: same, visible)
    measure = f"visible padding: catches lost, of {caught} and {their_caught}"
    row(measure, ours, theirs, at_most=0.5)
    ours, caught = lost(lambda some: judge(engine, some), as_html, hidden)
    row("hidden padding: catches lost", 100 * ours / caught, at_most=5, unit="%")


def corrections(mail, engine):
    """Every mistake on unseen mail, and then ten verdicts that were right, are overruled."""
    opposite = {"spam": "ham", "ham": "spam"}
    judged = list(zip(mail, judge(engine, mail), strict=True))
    cases = [(label, raw) for (label, raw), r in judged if r.verdict == opposite[label]]
    cases += [(opposite[label], raw) for (label, raw), r in judged[::50] if r.verdict == label][:10]
    still_wrong = 0
    for label, raw in cases:
        engine.record([lesson(engine, raw, label)])
        copy = raw.replace(b"Subject: ", b"Subject: Fwd: ", 1) + b"\nref 58213\n"
        still_wrong += any(engine.classify(each).verdict == opposite[label] for each in (raw, copy))
    row(f"one correction: still wrong, or its near copy, of {len(cases)}", still_wrong, at_most=0)


def groups(index):
    for group, weight in list(default.GROUP_WEIGHTS.items()):
        default.GROUP_WEIGHTS[group] = 0
        row(f"(1-ROCA)% without {group.name.lower()}", summarise(replayed(index)).roca)
        default.GROUP_WEIGHTS[group] = weight


def newsgroups(root, fresh):
    train, test = (
        [(path.parent.name, path.read_bytes()) for path in sorted(root.glob(f"*-{part}/*/*"))]
        for part in ("train", "test")
    )
    store = fresh()
    with engine_in(store) as engine:
        teach(engine, train)
    for model, target in (("default", 85), ("nb-count", None)):
        with engine_in(store, model=model) as engine:
            right = sum(engine.classify(raw).label == label for label, raw in test)
        row(f"20 Newsgroups, {model}: right", 100 * right / len(test), at_least=target, unit="%")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="*", type=Path, metavar="INDEX")
    parser.add_argument("--news", type=Path, help="the folder that holds 20news-bydate-train")
    parser.add_argument("--groups", action="store_true", help="only leave out each group in turn")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        fresh = (Path(scratch, str(number)) for number in count()).__next__
        lost = []
        for index in args.indexes:
            print(f"\n{index}")
            if args.groups:
                groups(index)
                continue
            mail = load(index)
            lost.append(online(index, mail, fresh))
            cold_start(mail, fresh)
            half, peer = len(mail) // 2, Bogofilter(fresh())
            peer.teach(mail[:half])
            with engine_in(fresh()) as engine:
                teach(engine, mail[:half])
                padding(mail[half:], engine, peer)
                corrections(mail[half:], engine)
        if lost:
            row("ham called spam, all corpora", *map(sum, zip(*lost, strict=True)), at_most=1)
        if args.news:
            newsgroups(args.news, fresh)


if __name__ == "__main__":
    main()
