"""Which declarations apply to an element, in time linear in the sheet and the page.

Only the properties that can hide text are read. Each step of a selector has a bit, and an element
inherits the bits that its ancestors matched, so nothing is ever searched for twice. tinycss2 would
take a tenth of a second on a large sheet, so it parses only colours, in style.py.
"""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from spamfilter.mail.limits import Budget

Declarations = dict[str, str]  # the name of an important one ends in "!"
_SHEET = re.compile(r"<!--.*?(?:-->|\Z)|<style\b([^<>]*+)>(.*?)(?:</style|\Z)", re.I | re.S)
_MEDIA = re.compile(r"""\bmedia\s*=\s*["']?([^"']*)""", re.I)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.S)
_ESCAPE = re.compile(r"\\([0-7][0-9a-f]) ?|\\(?=[g-z])")
_PIECE = re.compile(r"([^{}]*+)(?:\{([^{}]*+)\}|([{}])|\Z)")
_DECLARATION = re.compile(
    r";\s*+(display|visibility|opacity|color|fill|font(?:-size)?|background(?:-color|-image)?"
    r"|overflow(?:-[xy])?|(?:max-)?(?:height|width)|position|left|top|right|text-indent"
    r"|margin-(?:left|top)|clip(?:-path)?|transform)\s*+:\s*+([^;!]{0,300})(!?)"
)
_STEP = re.compile(r"\s*+([>+~]?)\s*+((?:[\w*.#-]++|:root|\[[^\]]*+\])++)")
_TEST = re.compile(
    r"""([.#]?)([\w-]+)|\[\s*([\w-]+)\s*(?:([~|^$*]?=)\s*["']?([^\]"']*))?[^\]]*\]"""
)
_WIDTH = re.compile(r"(min|max)-(?:device-)?width\s*:\s*(\d{1,9})(?:\.\d+)?(r?em)?")
_SCREEN = 800  # pixels. Rules for other widths swap one copy of the content for another.
_OPERATORS: dict[str, Callable[[str, str], bool]] = {
    "": lambda *_: True,
    "=": operator.eq,
    "~=": lambda value, word: word in value.split(),
    "|=": lambda value, word: f"{value}-".startswith(f"{word}-"),
    "^=": str.startswith,
    "$=": str.endswith,
    "*=": operator.contains,
}


class _Step(NamedTuple):
    bit: int
    after: int  # the bit of the step before, or 0
    combinator: str
    tests: list[tuple[str, str, str]]  # attribute, operator, value; the attribute "" is the tag
    rank: tuple[int, int]  # specificity, then order
    declarations: Declarations  # empty but for a selector's last step


class Context:
    """The steps that were matched around the next child of one element."""

    __slots__ = ("ancestors", "parent", "previous", "siblings")

    def __init__(self, ancestors: int = 0, parent: int = 0) -> None:
        self.ancestors, self.parent, self.previous, self.siblings = ancestors, parent, 0, 0


def declarations(text: str, budget: Budget) -> Declarations:
    text = text.lower()
    budget.spend(1 + text.count(";") // 3 + text.count("\\"))
    if "/*" in text or "\\" in text:
        text = _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else "", _COMMENT.sub("", text))
    return {name + mark: value.strip() for name, value, mark in _DECLARATION.findall(";" + text)}


class Sheet:
    def __init__(self, source: str, budget: Budget) -> None:
        self._budget = budget
        self._count = 0
        self.index: dict[str, list[_Step]] = {}  # by one of a step's tests
        for attributes, text in _SHEET.findall(source):
            media = _MEDIA.search(attributes)
            if text and (not media or _is_for_screens(media[1].lower())):
                for selectors, block in self._rules(_COMMENT.sub("", text).lower()):
                    if found := declarations(block, budget):
                        for selector in selectors.split(","):
                            self._add(selector.strip(), found)

    def match(
        self, tag: str, attributes: Mapping[str, str], around: Context
    ) -> tuple[Declarations, Context]:
        """What applies to this child of `around`, and the context of its own children."""
        keys = ["*", tag, *attributes, "#" + attributes.get("id", "").lower()]
        keys += map(".".__add__, attributes.get("class", "").lower().split())
        steps = [step for key in self.index.keys() & keys for step in self.index[key]]
        bits = 0
        found: Declarations = {}
        if steps:
            self._budget.spend(len(keys) // 8 + sum(len(step.tests) or 1 for step in steps))
            values = {name: value[:300].lower() for name, value in attributes.items()} | {"": tag}
            before = {"": around.ancestors, ">": around.parent, "+": around.previous}
            for step in sorted(steps, key=operator.attrgetter("rank")):
                is_placed = before.get(step.combinator, around.siblings) & step.after == step.after
                tests = (x in values and _OPERATORS[op](values[x], y) for x, op, y in step.tests)
                if is_placed and all(tests):
                    bits |= step.bit
                    found |= step.declarations
        around.previous = bits
        around.siblings |= bits
        return found, Context(around.ancestors | bits, bits)

    def _rules(self, text: str) -> Iterator[tuple[str, str]]:
        self._budget.spend(text.count("{") + text.count("}"))
        applies = [True]  # for each block that is open
        for prelude, block, brace in _PIECE.findall(text):
            prelude = prelude.rpartition(";")[2].strip()
            if brace == "{":
                is_media = prelude.startswith("@media") and _is_for_screens(prelude[6:])
                applies.append(applies[-1] and (is_media or prelude.startswith("@layer")))
            elif brace:
                applies = applies[:-1] or [True]
            elif applies[-1] and block:
                yield prelude, block

    def _add(self, selector: str, found: Declarations) -> None:
        self._budget.spend(2 + len(selector) // 4)
        if _STEP.sub("", selector):  # a pseudo-class, which depends on more than the page
            return
        steps, after, specificity = _STEP.findall(selector.replace(":root", "html")), 0, 0
        for place, (combinator, compound) in enumerate(steps, 1):
            tests, key = [], "*"
            for sign, name, attribute, op, value in _TEST.findall(compound):
                named = {"": ("", "="), ".": ("class", "~="), "#": ("id", "=")}[sign]
                tests.append((attribute, op, value.strip()) if attribute else (*named, name))
                key = attribute or sign + name
                specificity += 10_000 if sign == "#" else 100 if sign or attribute else 1
            self._count += 1
            own, rank = found if place == len(steps) else {}, (specificity, self._count)
            step = _Step(1 << self._count, after, combinator, tests, rank, own)
            self.index.setdefault(key, []).append(step)
            after = step.bit


def _is_for_screens(queries: str) -> bool:
    def holds(term: str) -> bool:
        if width := _WIDTH.search(term):
            pixels = int(width[2]) * (16 if width[3] else 1)
            return pixels <= _SCREEN if width[1] == "min" else pixels >= _SCREEN
        return term.strip() in ("", "all", "screen") or term.replace(" ", "").endswith(":light)")

    return any(
        query.startswith("not ") != all(map(holds, re.sub("^(not|only) ", "", query).split(" and")))
        for query in map(str.strip, queries[:300].split(","))
    )
