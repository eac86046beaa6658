"""Zip files: the text of an Office or OpenDocument file, and the programs in any other.

It may raise or hang, so it runs in a child process.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import Any
from zipfile import BadZipFile, ZipFile

from lxml import etree

from spamfilter.mail import limits, programs
from spamfilter.mail.mime import Part

_FILE = "application/octet-stream"
# ECMA-376 part 1, and OpenDocument part 3. Links are kept apart, in `.rels`.
_OF_A_DOCUMENT = re.compile(
    r"content\.xml|word/(?:_rels/)?document\d?\.xml(?:\.rels)?|xl/sharedStrings\.xml"
    r"|(?:ppt/slides|xl/worksheets)/(?:_rels/)?(?:slide|sheet)[1-3]\.xml(?:\.rels)?"
)
_BREAKS = frozenset("p h si is br tab s line-break".split())
_UNSHOWN = frozenset("instrText delText v f posOffset align".split())
_LOCAL_HEADER = re.compile(rb"PK\x03\x04.{22}(..)..", re.S)  # APPNOTE 4.3.7
_MOST_CHARACTERS = 20_000  # of each member
_MOST_NAMES = 2_000


def opened(part: Part) -> list[Part]:
    data = part.content()
    try:
        archive = ZipFile(BytesIO(data))
    except BadZipFile:  # its directory comes last, so a large one that was cut has none
        return _programs([*islice(_local_names(data), _MOST_NAMES)])
    names = archive.namelist()
    found = _programs(names)
    for name in sorted(filter(_OF_A_DOCUMENT.fullmatch, names), key=lambda x: ("_rels" in x, x)):
        text = _text(_member(archive, name))
        found.append(Part("text/plain", charset="utf-8", body=text.encode(errors="replace")))
    inner = [name for name in names if name.lower().endswith(".zip")][: limits.FILES]
    return found + [Part(_FILE, filename=name, body=_member(archive, name)) for name in inner]


def _programs(names: list[str]) -> list[Part]:
    return [Part(_FILE, filename=name) for name in programs.in_archive(names)[:1]]


def _local_names(data: bytes) -> Iterator[str]:
    for header in _LOCAL_HEADER.finditer(data):
        (length,) = struct.unpack("<H", header[1])
        yield data[header.end() : header.end() + length][-255:].decode("cp437")


def _member(archive: ZipFile, name: str) -> bytes:
    """Its start, or nothing if it is encrypted."""
    with suppress(RuntimeError, BadZipFile), archive.open(name) as member:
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
