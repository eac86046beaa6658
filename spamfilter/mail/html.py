"""HTML to the text that a reader sees, with its links and a note of how it is built.

Text that styles hide is dropped: spammers fill it with innocent words.
"""

import re
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from spamfilter.mail import limits

_BREAK = re.compile(
    r"<(?=/?(?:p|br|div|t[dhr]|table|li|[uod]l|d[dt]|h[1-6r]|blockquote|center|pre|option|form"
    r"|section|article|header|footer|img|body)\b)",
    re.I | re.A,
)
_FORMATTING = re.compile(
    r"<(/?)(?=(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)[\s/>])", re.I
)
_ATTRIBUTE = r"""(?:[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?+)"""
_TAG = rf"(</?[a-zA-Z][^\s/>]*+{_ATTRIBUTE}{{0,{limits.HTML_ATTRIBUTES}}}+){_ATTRIBUTE}*+"
_MAY_BE_SLOW = 64_000  # characters
_HIDING = re.compile(
    r"(?:^|;)(?:display:none|visibility:(?:hidden|collapse)|opacity:0*\.?0+(?![.\d])"
    r"|font(?:-size)?:(?:0+(?:\.0+)?(?![.\d])|[0-2]?(?:\.\d+)?p[xt])"
    r"|color:(?:transparent|rgba\([\d,]+,0\))|(?:left|top|text-indent|margin-left):-\d{3})"
)
_FLAT = re.compile(r"(?:^|;)(?:max-)?(?:height|width):[01](?![.\d])")
_WHITE = r"(?:white|#?f[c-f]f[c-f]f[c-f]|#fff|rgb\(25\d,25\d,25\d\))(?!\w)"
_WHITE_TEXT = re.compile(r"(?:^|;)color:" + _WHITE)
_BACKGROUND = re.compile(r"(?:^|;)background(?:-color|-image)?:(?!" + _WHITE + ")")
_AT_RULE = re.compile(r"@media[^{}]{0,200}\{(?:[^{}]*+\{[^{}]*+\})*+\s*\}")
_COMMENT = re.compile(r"/\*.*?(?:\*/|$)|<!--|-->", re.S)
_SELECTOR = re.compile(r"\s*[\w-]*(?:[.#][a-zA-Z_][\w-]*)*\s*")
_MOST_RULES = 100
_MOST_LINKS = 200
_MOST_RELATIVES = 30


class Page(NamedTuple):
    text: str
    links: list[str]
    traits: list[str]


def read(source: str) -> Page:
    tags = source.count("<")
    if tags > limits.HTML_TAGS:
        source = "<".join(source.split("<", limits.HTML_TAGS)[:-1])
    if tags > 1_000:
        # The standard re-opens every unclosed formatting tag in every paragraph, so their number
        # squared could be built. Under other names they are ordinary inline elements.
        source = _FORMATTING.sub(r"<\1x-", source)
    if len(source) > _MAY_BE_SLOW:
        source = re.sub(_TAG, r"\1", source, flags=re.A)
    tree = LexborHTMLParser(_BREAK.sub("\n<", source).encode(errors="replace"))
    links = [
        node.attrs.get("href") or node.attrs.get("src") or node.attrs.get("action") or ""
        for node in tree.css("a[href],area[href],img[src],form[action]")[:_MOST_LINKS]
    ]
    traits = [tag for tag in ("img", "form", "script", "iframe", "table") if tree.css_first(tag)]
    hidden = _hidden(tree)
    if hidden:
        traits.append("hidden text")
    for node in hidden:
        node.decompose(recursive=False)
    tree.strip_tags(["script", "style", "template", "title"])
    lines = tree.body.text().split("\n") if tree.body else []
    return Page("\n".join(filter(None, map(str.strip, lines))), links, traits)


def _hidden(tree: LexborHTMLParser) -> list[LexborNode]:
    styled = [(node, node.attrs.get("style") or "") for node in tree.css("body [style]")]
    styled += [(node, "color:white") for node in tree.css('[color="white" i],[color$="ffffff" i]')]
    sheet = " ".join(node.text() for node in tree.css("style"))
    has_backdrops = "background" in sheet
    # Rules for one screen size swap one copy of the content for another; they hide nothing.
    rules = [r.rpartition("{") for r in _AT_RULE.sub("", _COMMENT.sub("", sheet)).split("}")]
    selected = [
        (selector.strip(), style)
        for selectors, _, style in rules
        if _hides(style) or _WHITE_TEXT.search(_squeeze(style))
        for selector in selectors.split(",")
        if all(_SELECTOR.fullmatch(step) for step in selector.replace(">", " ").split())
    ]
    for selector, style in selected[:_MOST_RULES]:
        try:
            styled += [(node, style) for node in tree.css(selector)]
        except (SelectolaxError, ValueError):
            continue
    hidden = tree.css("body [hidden]")
    kinds = {style: _squeeze(style) for _, style in styled}
    hiding = {style for style in kinds if _hides(style)}
    white = {style for style, squeezed in kinds.items() if _WHITE_TEXT.search(squeezed)}
    for node, style in styled:
        if style in hiding:
            # Layouts set a size of zero on a wrapper, and set it back on the content.
            if _hides(kinds[style].replace("font", "")) or not _resizes_its_content(node):
                hidden.append(node)
        elif style in white and not (has_backdrops or _has_backdrop(node)):
            hidden.append(node)
    return [n for n in {n.mem_id: n for n in hidden}.values() if n.tag not in ("html", "body")]


def _squeeze(style: str) -> str:
    return "".join(style.lower().split())


def _hides(style: str) -> bool:
    style = _squeeze(style)
    return bool(_HIDING.search(style) or ("overflow:hidden" in style and _FLAT.search(style)))


def _resizes_its_content(node: LexborNode) -> bool:
    inner = islice(node.traverse(), 1, _MOST_RELATIVES)
    return any("font-size" in (child.attributes.get("style") or "") for child in inner)


def _has_backdrop(node: LexborNode | None) -> bool:
    """Whether white text here stands on something that is not white."""
    for _ in range(_MOST_RELATIVES):
        if node is None or not node.is_element_node:
            return False
        given = node.attributes
        colour = given.get("bgcolor") or given.get("background") or "white"
        if _BACKGROUND.search(_squeeze(f"{given.get('style') or ''};background:{colour}")):
            return True
        node = node.parent
    return True
