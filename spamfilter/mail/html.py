"""HTML or SVG to the text that a reader sees, with its links and a note of how it is built.

It is one pass over libxml2's events, with a stack of inherited styles. No tree is built: the HTML
standard's rules for that take quadratic time. A page that would cost more than its budget has its
tags stripped instead, so what it hides is read too, and nothing that it shows is missed.
"""

import re
from collections.abc import Mapping
from html import unescape
from typing import NamedTuple

from lxml import etree

from spamfilter.mail import css, limits, style
from spamfilter.mail.limits import Budget, OverBudgetError
from spamfilter.mail.style import Style

_BLOCKS = frozenset(
    """p br div td th tr table li ul ol dl dd dt h1 h2 h3 h4 h5 h6 hr blockquote center pre option
    form section article header footer img body text""".split()
)
_NEVER_SHOWN = frozenset(["script", "style", "template", "title", "desc", "metadata", "noembed"])
_TRAITS = ("img", "form", "script", "iframe", "table")
_LINKING = {"a": "href", "area": "href", "img": "src", "form": "action"}
_NOTABLE = frozenset({*_NEVER_SHOWN, *_TRAITS, *_LINKING, "blockquote", "meta"})
_STYLES = (*style.ATTRIBUTES, "style")  # attributes
_STYLING = frozenset({*_STYLES, "href"})
_NOT_TEXT = re.compile(r"<!--.*?(?:-->|\Z)|<(style|script)\b.*?(?:</\1[^<>]*+>|\Z)", re.I | re.S)
_BLOCK_TAG = re.compile(r"</?(?:p|br|div|t[dhr]|li|h\d)\b[^<>]*+>", re.I)
_TAG = re.compile(r"<[a-zA-Z/!?][^<>]*+>")
_HREF = re.compile(r"""href=["']?(https?://[^\s"'<>]{1,300})""", re.I)
_ENTITY = re.compile(r"&#?\w{1,8};")
_MOST_LINKS = 200
_PAGE = 60  # the cost of starting on a page, in units of `limits.Budget`
_USUAL, _UNSEEN = Style(), Style(is_visible=False, opacity=0)


class Page(NamedTuple):
    text: str
    links: list[str]
    anchors: list[tuple[str, str]]  # where a link leads, and its text
    traits: list[str]
    own: int  # the length of the text before its first quotation


def read(source: str, budget: Budget) -> Page:
    source = source.replace("\0", "").replace("<![CDATA[", "")
    try:
        budget.spend(_PAGE + source.count("<") + source.count("=") // 4 + source.count("&") // 4)
        reader = PageReader(css.Sheet(source, budget), budget)
        parser = etree.HTMLParser(target=reader, encoding="utf-8", huge_tree=True)
        parser.feed(source.encode(errors="replace") or b" ")
        page: Page = parser.close()
        return page
    except (OverBudgetError, etree.LxmlError):
        text = _TAG.sub("", _BLOCK_TAG.sub("\n", _NOT_TEXT.sub("", source)))
        text = _tidy(_ENTITY.sub(lambda found: unescape(found[0]), text, budget.entities))
        return Page(text, _HREF.findall(source)[:_MOST_LINKS], [], ["tangled HTML"], len(text))


def _tidy(text: str) -> str:
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


class PageReader:
    """The target of the parser's events."""

    def __init__(self, sheet: css.Sheet, budget: Budget) -> None:
        self._sheet = sheet
        self._has_rules = bool(sheet.index)
        self._budget = budget
        self._styles = [_USUAL]
        self._contexts = [css.Context()]
        self._inherited: dict[object, Style] = {}  # templates repeat themselves
        self._texts: list[str] = []
        self._links: list[str] = []
        self._anchors: list[tuple[str, str]] = []
        self._open_anchor: tuple[str, int] | None = None
        self._met: set[str] = set()
        self._quotation: int | None = None

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        styles = self._styles
        now = styles[-1]
        if len(styles) > limits.HTML_DEPTH:
            raise OverBudgetError
        if self._has_rules:
            self._budget.spend(1)
            by_rule, context = self._sheet.match(tag, attributes, self._contexts[-1])
            self._contexts.append(context)
            now = self._styled(now, tag, attributes, by_rule) if by_rule or attributes else now
        elif attributes and not _STYLING.isdisjoint(attributes):
            now = self._styled(now, tag, attributes, {})
        if tag in _NOTABLE:
            now = self._note(tag, attributes, now)
        if tag in _BLOCKS and now.opacity:
            self._texts.append("\n")
        styles.append(now)

    def end(self, tag: str) -> None:
        if len(self._styles) > 1 and tag not in ("body", "html"):  # what follows joins the body
            if self._styles.pop().opacity and tag in _BLOCKS:
                self._texts.append("\n")
            if self._has_rules:
                self._contexts.pop()
        if tag == "a" and self._open_anchor:
            link, start = self._open_anchor
            self._anchors.append((link, "".join(self._texts[start : start + 20])[:300]))
            self._open_anchor = None

    def data(self, text: str) -> None:
        now = self._styles[-1]
        if now.is_visible:
            self._texts.append(text)
        elif text.isspace():
            self._texts.append(text if now.opacity and now.size else "")
        elif now is not _UNSEEN:
            self._met.add("hidden text")

    def close(self) -> Page:
        text = _tidy("".join(self._texts))
        own = text if self._quotation is None else _tidy("".join(self._texts[: self._quotation]))
        traits = [trait for trait in (*_TRAITS, "hidden text") if trait in self._met]
        return Page(text, self._links, self._anchors, traits, len(own))

    def _styled(
        self, parent: Style, tag: str, attributes: Mapping[str, str], by_rule: css.Declarations
    ) -> Style:
        """Every style that is met stays in `_inherited`, so its id stands for it."""
        key = id(parent), tag, "href" in attributes, *map(attributes.get, _STYLES), *by_rule.items()
        if (found := self._inherited.get(key)) is None:
            declared = style.from_attributes(tag, attributes) | by_rule
            if inline := attributes.get("style"):
                declared |= css.declarations(inline, self._budget)
            found = style.inherit(parent, declared, self._budget) if declared else parent
            self._inherited[key] = found
        return found

    def _note(self, tag: str, attributes: Mapping[str, str], now: Style) -> Style:
        self._met.add(tag)
        link = attributes.get(_LINKING.get(tag, "")) or attributes.get("xlink:href")
        if tag == "meta" and attributes.get("http-equiv", "").lower() == "refresh":
            link = attributes.get("content", "").partition("=")[2].strip("'\"")
        if link and now.opacity and len(self._links) < _MOST_LINKS:
            self._links.append(link := link.strip())
            if tag == "a":
                self._open_anchor = link, len(self._texts)
        if tag == "blockquote" and self._quotation is None:
            self._quotation = len(self._texts)
        return _UNSEEN if tag in _NEVER_SHOWN else now
