"""The settings of this machine's Dovecot, version 2.3 or 2.4, and running its programs on them."""

from functools import cache, cached_property
from subprocess import CompletedProcess
from typing import NamedTuple

from spamfilter.system import programs

DELIVERY = ("lmtp", "lda")  # the protocols that store mail, and so run Sieve
SIEVE_LISTS = ("sieve_plugins", "sieve_extensions", "sieve_global_extensions")


class Setting(NamedTuple):
    within: tuple[str, ...]  # the headings of the blocks that enclose it
    name: str
    value: str


class Doveconf:
    def __init__(self, config: str = "") -> None:
        """Read Dovecot's settings from `config`, or else from its default config file."""
        flags = ["-c", config] if config else []
        # `-n` would leave out 2.4's `mailbox_list_layout = fs`, the default for all but maildirs.
        first, *lines = programs.output("doveconf", *flags, "-N").split("\n")
        self.version, _, path = first.removeprefix("# ").partition(": ")
        self.version, self.config = self.version.split()[0], config or path
        self.is_24 = not self.version.startswith(("2.2", "2.3"))
        self.settings = _parsed(lines)
        self.of_sieve = cache(self._of_sieve)

    def value(self, name: str, *within: str) -> str:
        return next((x.value for x in self.settings if (x.within, x.name) == (within, name)), "")

    def anywhere(self, name: str) -> str:
        """The setting's value in whichever block has it, such as one protocol's."""
        return next((x.value for x in self.settings if x.name == name and x.value), "")

    def sieve_list(self, name: str, protocol: str) -> list[str]:
        """The items in force. A block of 2.4 changes the list around it, and a line replaces it."""
        items: dict[str, str] = {}
        for within, each, value in self.of_sieve("") + self.of_sieve(protocol):
            if each == name:
                items = dict.fromkeys(value.split(), "yes")
            elif within == (name,):
                items[each] = value
        return [item for item, value in items.items() if value == "yes"]

    def tried(self, program: str, *arguments: str) -> CompletedProcess[str]:
        return programs.run(program, "-c", self.config, *arguments)

    def run(self, program: str, *arguments: str) -> str:
        return programs.output(program, "-c", self.config, *arguments)

    def program(self, name: str) -> str:
        """The path of one of Dovecot's own programs."""
        return f"{self.run('doveconf', '-h', 'libexec_dir').strip()}/{name}"

    def ask(self, *arguments: str) -> list[str]:
        """Run `doveadm`. The result is empty if Dovecot is down, or if we are not root."""
        return self.tried("doveadm", *arguments).stdout.splitlines()

    @cached_property
    def namespace(self) -> str:
        """The heading of the namespace block that holds the inbox."""
        found = (
            x.within[-1]
            for x in self.settings
            if x.name == "inbox" and x.value == "yes" and x.within
        )
        return next(found, "namespace inbox")

    def marked(self, use: str) -> list[str]:
        """The folders with this RFC 6154 attribute, or else the folder with that name."""
        return [*self.mailbox_blocks(use)] or [use]

    def mailbox_blocks(self, use: str) -> dict[str, str]:
        """The heading of each such folder's block, by its name, which 2.4 may give inside."""
        blocks = (x.within for x in self.settings if x.name == "special_use" and use in x.value)
        return {
            self.value("name", *block) or _unquoted(block[-1].removeprefix("mailbox ")): block[-1]
            for block in blocks
            if all(x == self.namespace for x in block if x.startswith("namespace"))
        }

    @property
    def prefix(self) -> str:
        """The prefix of folder names in the inbox's namespace."""
        return self.value("prefix", self.namespace)

    @property
    def junk(self) -> str:
        """The Junk folder's full name, as IMAP and Sieve use it."""
        return self.prefix + self.marked("Junk")[0]

    def _of_sieve(self, protocol: str) -> list[Setting]:
        """The SIEVE_LISTS for a protocol, or "" for none. 2.4 may give a setting for each item."""
        only = ["-f", f"protocol={protocol}"] if protocol else []
        said = self.run("doveconf", *only, *(SIEVE_LISTS if self.is_24 else ["plugin"]))
        return [x for x in _parsed(said.splitlines()) if {x.name, *x.within} & {*SIEVE_LISTS}]


def _parsed(lines: list[str]) -> list[Setting]:
    settings, within = [], list[str]()
    for line in map(str.strip, lines):
        name, equals, value = line.partition(" =")
        if equals:
            settings.append(Setting((*within,), name, _unquoted(value)))
        elif line.endswith("{"):
            within.append(line[:-1].strip())
        elif line == "}":
            within.pop()
    return settings


def _unquoted(text: str) -> str:
    return text.strip().strip('"')
