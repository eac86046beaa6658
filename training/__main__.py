"""Builds the shipped starter, or those that the benchmarks judge each source with."""

import argparse
import os
from itertools import product
from pathlib import Path

# With several threads, sums come out in another order each time.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from spamfilter.engine import domain_lists
from spamfilter.mail import limits
from spamfilter.models.starter import files
from training import corpora, written
from training.build import NOTHING, PANEL, WITHOUT, starters


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("root", type=Path, metavar="FOLDER", help="of the unpacked corpora")
    parser.add_argument(
        "--left-out",
        action="store_true",
        help="write FOLDER/starters: for each source, a starter that never saw it",
    )
    parser.add_argument(
        "--pairs",
        action="store_true",
        help="with --left-out, also one without each mailbox and each set of strangers",
    )
    args = parser.parse_args()
    needed = {*corpora.SOURCES, *PANEL, "domains"} - written.FILES.keys()
    if missing := sorted(name for name in needed if not (args.root / name).is_dir()):
        parser.error(f"{args.root} lacks {', '.join(missing)}; see training/corpora.py")
    # A starter must come out the same on a slow or busy machine, so no file's time runs out.
    limits.FILE_SECONDS = limits.MOST_FILE_SECONDS = 4
    notice = Path(files.SHIPPED).with_name("NOTICE").read_text(encoding="utf-8")
    if not args.left_out:
        domain_lists.ship(corpora.lists(args.root))
        return files.write(files.SHIPPED, starters(args.root, [NOTHING], notice)[NOTHING])
    (args.root / "starters").mkdir(exist_ok=True)
    sets = WITHOUT | {"all": NOTHING}
    for pair in product(corpora.MAILBOXES, corpora.REAL_STRANGERS) if args.pairs else ():
        sets["-".join(pair)] = corpora.family(*pair)
    built = starters(args.root, sets.values(), notice)
    for name, without in sets.items():
        files.write(str(args.root / "starters" / name), built[without])


if __name__ == "__main__":
    main()
