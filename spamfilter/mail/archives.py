"""Zip files: the text of an Office or OpenDocument file, and the zip files within any other.

It may raise or hang, so it runs in a child process.
"""

import re
from contextlib import suppress
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from lxml import etree

from spamfilter.mail import limits
from spamfilter.mail.mime import Part

_FILE = "application/octet-stream"
# ECMA-376 part 1, and OpenDocument part 3. Links are kept apart, in `.rels`.
_OF_A_DOCUMENT = re.compile(
    r"content\.xml|word/(?:_rels/)?document\d?\.xml(?:\.rels)?|xl/sharedStrings\.xml"
    r"|(?:ppt/slides|xl/worksheets)/(?:_rels/)?(?:slide|sheet)[1-3]\.xml(?:\.rels)?"
)
_BREAKS = frozenset("p h si is br tab s line-break".split())
_UNSHOWN = frozenset("instrText delText v f posOffset align".split())
_MOST_CHARACTERS = 20_000  # of each member


def opened(part: Part) -> list[Part]:
    archive = ZipFile(BytesIO(part.content()))
    names = archive.namelist()
    shown = sorted(filter(_OF_A_DOCUMENT.fullmatch, names), key=lambda x: ("_rels" in x, x))
    texts = (_text(_member(archive, name)).encode(errors="replace") for name in shown)
    inner = [name for name in names if name.lower().endswith(".zip")][: limits.FILES]
    found = [Part(_FILE, filename=name, body=_member(archive, name)) for name in inner]
    return found + [Part("text/plain", charset="utf-8", body=text) for text in texts]


def _member(archive: ZipFile, name: str) -> bytes:
    """Its start, or nothing if it is encrypted or damaged."""
    with suppress(Exception), archive.open(name) as member:
        return member.read(limits.TEXT_BYTES)
    return b""


def _text(xml: bytes) -> str:
    reader = _Reader()
    parser = etree.XMLParser(target=reader, recover=True, resolve_entities=False)
    for start in range(0, len(xml), 16_384):
        parser.feed(xml[start : start + 16_384])
        if reader.work > _MOST_CHARACTERS:
            break
    with suppress(etree.XMLSyntaxError):  # for an empty member
        parser.close()
    return "".join(reader.texts + reader.links)


class _Reader:
    """Word cuts a word into runs at will, so only the tags that break text part it."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.links: list[str] = []
        self.work = 0  # characters, with tags counted as several
        self._is_shown = True

    def start(self, tag: str, attributes: Any) -> None:
        name = tag.rpartition("}")[2]
        self.work += 4
        self._is_shown = name not in _UNSHOWN
        if name in _BREAKS:
            self.texts.append("\n")
        if name == "a" or (name == "Relationship" and attributes.get("TargetMode")):
            targets = (x for key, x in attributes.items() if key.endswith(("href", "Target")))
            self.links += [f"\n{target}" for target in targets]

    def data(self, text: str) -> None:
        if self._is_shown:
            self.work += len(text)
            self.texts.append(text)

    def close(self) -> None:
        """lxml asks for this."""
