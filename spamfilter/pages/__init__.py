"""Templates and charts, for the review page and the accuracy report. Everything is auto-escaped."""

import re
import time
from importlib.resources import files

import jinja2

_DISGUISING = re.compile(  # control characters, and those that change the direction of text
    "[\\0-\\t\\v-\\x1f\\x7f-\\x9f\\u2028-\\u202e\\u2066-\\u2069\\ud800-\\udfff]"
)


def _visible(text: str) -> str:
    return _DISGUISING.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def _when(seconds: float) -> str:
    is_today = time.localtime(seconds)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M" if is_today else "%d %b %H:%M", time.localtime(seconds))


def _percent(probability: float) -> str:
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {"visible": _visible, "when": _when, "percent": _percent}


def render(template: str, **values: object) -> str:
    return _environment.get_template(template).render(values)


def asset(name: str) -> str:
    return files(__name__).joinpath("templates", name).read_text("utf-8")
