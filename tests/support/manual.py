"""Makes the man page from the parser: `make man`."""

from argparse_manpage.manpage import Manpage

from spamfilter.cli.dispatch import build_parser


def page():
    parser = build_parser()
    parser.man_short_description = "a mail filter that learns from how you sort your mail"
    made = Manpage(parser, _data={"project_name": "spamfilter", "manual_title": "User Commands"})
    made.date = ""
    return str(made)


if __name__ == "__main__":
    print(page())
