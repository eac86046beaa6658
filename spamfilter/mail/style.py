"""Whether text can be seen, from the style that its element inherits and declares."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from tinycss2.color3 import parse_color

from spamfilter.mail.css import Declarations
from spamfilter.mail.limits import Budget

Colour = tuple[float, float, float, float]  # red, green, blue and alpha, from 0 to 1
_LENGTH = re.compile(r"(?<![\w.#(-])([+-]?(?:\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}))([a-z%]*)")
_COLOUR = re.compile(r"#\w+|[a-z]+(?:\([^()]*\))?")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "q": 0.945}
_PIXELS |= {"rem": 16, "vw": 8, "vh": 8, "vmin": 8, "vmax": 8}
_OF_THE_FONT = {"em": 1, "%": 0.01, "ex": 0.5, "ch": 0.5}
_SMALLEST = 3.5  # pixels
_FAINTEST = 0.12  # the largest difference from the background in red, green or blue
_OFF_THE_PAGE = -300  # pixels
_CLIPPED = re.compile(
    r"rect\((?:\s*[01](?:px)?\s*,?){4}\)|inset\((?:50|100)%|scale[xy]?\(0*\.?0+[,)]"
)
_PRESENTATIONAL = {"color": "color", "text": "color", "bgcolor": "background-color"}
_PRESENTATIONAL |= {
    name: name for name in ("display", "visibility", "opacity", "font-size", "fill")
}
_COLOURED = ("color", "fill", "background")
ATTRIBUTES = frozenset({*_PRESENTATIONAL, "hidden", "size", "background"})


class Style(NamedTuple):
    is_visible: bool = True
    opacity: float = 1  # 0 too for what is not drawn at all; no child can undo that
    is_shown: bool = True  # the `visibility` property, which a child can override
    size: float = 16
    colour: Colour | None = (0, 0, 0, 1)  # None where it is not known
    background: Colour | None = (1, 1, 1, 1)


def from_attributes(tag: str, attributes: Mapping[str, str]) -> Declarations:
    found = {"color": "#00e"} if tag == "a" and "href" in attributes else {}
    for name in ATTRIBUTES.intersection(attributes):
        value = attributes[name][:50].strip().lower()
        if name == "hidden":
            found["display"] = "none"
        elif name == "background" and value:
            found["background-image"] = "url("
        elif name == "size" and tag == "font":
            found["font-size"] = "small"  # even size 1 can be read
        elif name in _PRESENTATIONAL and (name != "color" or tag == "font"):
            found[_PRESENTATIONAL[name]] = (
                f"#{value}" if re.fullmatch("[0-9a-f]{6}", value) else value
            )
    return found


def inherit(parent: Style, declared: Declarations, budget: Budget) -> Style:
    colours = [value for name, value in declared.items() if name.startswith(_COLOURED)]
    budget.spend(2 + len(declared) + sum(min(len(x), 300) if "(" in x else 3 for x in colours))
    return _inherited(parent, *declared.items())


@lru_cache(maxsize=2_048)
def _inherited(parent: Style, *declarations: tuple[str, str]) -> Style:
    declared = dict(declarations)
    own = declared | {name[:-1]: value for name, value in declared.items() if name[-1] == "!"}
    _, opacity, is_shown, size, colour, background = parent
    for name, value in own.items():
        if value in ("inherit", "unset", "currentcolor", ""):
            background = colour if value == "currentcolor" and name != "color" else background
        elif name == "color" or name == "fill":
            colour = _colour(value[:50])
        elif name in ("background", "background-color", "background-image"):
            background = _background(value, background)
        elif name in ("font", "font-size"):
            size = _font_size(value, parent.size)
        elif name == "visibility":
            is_shown = value not in ("hidden", "collapse")
        elif name == "opacity":
            opacity *= min(max(_pixels(value, 1, 1), 0), 1)
    if "url(" in own.get("background-image", ""):
        background = None
    if _is_not_drawn(own, size):
        opacity = 0
    contrast = opacity
    if colour and background:
        contrast *= max(abs(a - b) for a, b in zip(colour[:3], background, strict=False))
    is_visible = is_shown and size >= _SMALLEST and contrast * (colour or [1])[-1] > _FAINTEST
    return Style(is_visible, opacity, is_shown, size, colour, background)


def _is_not_drawn(own: Declarations, size: float) -> bool:
    def least(*names: str) -> float:
        return min((_pixels(own[name], size, 99) for name in names if name in own), default=99)

    is_cut = any(own.get(f"overflow{axis}") in ("hidden", "clip") for axis in ("", "-x", "-y"))
    is_placed = own.get("position", "static") != "static"
    return (
        own.get("display") == "none"
        or (is_cut and least("height", "max-height", "width", "max-width") < _SMALLEST)
        or least("text-indent", "margin-left", "margin-top") < _OFF_THE_PAGE
        or (is_placed and least("left", "top", "right") < _OFF_THE_PAGE)
        or any(_CLIPPED.match(own[x]) for x in ("clip", "clip-path", "transform") if x in own)
    )


def _pixels(value: str, font_size: float, otherwise: float) -> float:
    length = _LENGTH.match(value.removeprefix("calc(").strip() if " " not in value else value)
    if length and length[2] in _OF_THE_FONT:
        return float(length[1]) * _OF_THE_FONT[length[2]] * font_size
    return float(length[1]) * _PIXELS[length[2]] if length and length[2] in _PIXELS else otherwise


def _font_size(value: str, inherited: float) -> float:
    """In the shorthand, a bare number other than 0 is a weight, and a line height follows `/`."""
    words = value.partition("/")[0].split()[:6]
    sizes = [word for word in words if len(words) == 1 or not word.isdecimal() or word == "0"]
    found = (size for word in sizes if (size := _pixels(word, inherited, -1)) >= 0)
    return next(found, inherited if value in ("smaller", "larger") else 16)


def _background(value: str, behind: Colour | None) -> Colour | None:
    if "url(" in value or "gradient(" in value or "var(" in value:
        return None
    found = next(filter(None, (_colour(x[:50]) for x in _COLOUR.findall(value)[:6])), None)
    if found is None:
        return None if "(" in value else behind
    if behind is None or found[3] == 1:
        return found if found[3] > 0.9 else None
    red, green, blue, _ = (
        a * found[3] + b * (1 - found[3]) for a, b in zip(found, behind, strict=True)
    )
    return red, green, blue, 1


@lru_cache(maxsize=2_048)
def _colour(value: str) -> Colour | None:
    if "(" in value and "," not in value:  # the newer syntax, with spaces
        value = ",".join(value.replace("/", " ").split()).replace("(,", "(").replace(",)", ")")
    if value.count(",") == 3:
        value = re.sub(r"^(rgb|hsl)\(", r"\1a(", value)
    found = parse_color(value)
    return (found[0], found[1], found[2], found[3]) if isinstance(found, tuple) else None
