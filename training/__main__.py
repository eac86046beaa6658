"""Builds the shipped starter, or those that the benchmarks judge each source with."""

import argparse
import os
from pathlib import Path

# With several threads, sums come out in another order each time.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from spamfilter.mail import limits
from spamfilter.starter import files
from training import corpora
from training.build import NOTHING, WITHOUT, Builder


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("root", type=Path, metavar="FOLDER", help="of the unpacked corpora")
    parser.add_argument(
        "--left-out",
        action="store_true",
        help="write FOLDER/starters: for each source, a starter that never saw it",
    )
    args = parser.parse_args()
    needed = [*corpora.SOURCES, "turkish", "domains"]
    if missing := [x for x in needed if x != "household" and not (args.root / x).is_dir()]:
        parser.error(f"{args.root} lacks {', '.join(missing)}; docs/starter.md names the corpora")
    # A starter must come out the same on a slow or busy machine, so no file's time runs out.
    limits.FILE_SECONDS = limits.MOST_FILE_SECONDS = 4
    notice_file = Path(files.SHIPPED).with_name("NOTICE")
    notice, builder = notice_file.read_text(encoding="utf-8"), Builder(args.root)
    if not args.left_out:
        files.write_domains(files.DOMAINS, corpora.lists(args.root))
        return files.write(files.SHIPPED, builder.starters([NOTHING], notice)[NOTHING])
    (args.root / "starters").mkdir(exist_ok=True)
    sets = WITHOUT | {"all": NOTHING}
    starters = builder.starters(sets.values(), notice)
    for name, without in sets.items():
        files.write(str(args.root / "starters" / name), starters[without])


if __name__ == "__main__":
    main()
