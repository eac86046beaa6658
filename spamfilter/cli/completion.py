"""Save the script where your shell looks for completions.

examples:
  spamfilter completion bash > ~/.local/share/bash-completion/completions/spamfilter
  spamfilter completion zsh > ~/.zfunc/_spamfilter
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "tcsh"), help="your shell")


def run(args: argparse.Namespace) -> None:
    import shtab

    from spamfilter.cli.dispatch import build_parser

    print(shtab.complete(build_parser(), args.shell))
