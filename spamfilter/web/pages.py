"""The templates of the review page and the accuracy report. Everything is auto-escaped."""

import time
from importlib.resources import files

import jinja2

from spamfilter.engine import wording


def _when(seconds: float) -> str:
    is_today = time.localtime(seconds)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M" if is_today else "%d %b %H:%M", time.localtime(seconds))


def _date(seconds: float) -> str:
    return time.strftime("%d %b %Y at %H:%M", time.localtime(seconds))


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("spamfilter.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {"visible": wording.visible, "when": _when, "percent": wording.percent}
_environment.filters |= {"counted": wording.counted, "date": _date}


def render(template: str, **values: object) -> str:
    return _environment.get_template(template).render(values)


def asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text("utf-8")
