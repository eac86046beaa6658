"""Which attached files a computer runs when a person opens them. It goes by the file's name."""

import re
from collections.abc import Iterable, Iterator

from spamfilter.mail.mime import Part

# A shell or Python script opens in an editor, unless someone has first made it executable.
_PROGRAMS = frozenset(
    """exe scr pif cpl msi msp msc msix appx appinstaller lnk scf hta chm xll vbs vbe jse wsf wsh
    apk""".split()
)
_ALSO_IN_PROJECTS = frozenset("js bat cmd ps1 reg jar".split())
_SOURCES = frozenset(
    "c h cc cpp cs css go html java json kt md php py rb rs sh toml ts yml patch diff".split()
)
_DOCUMENTS = frozenset("pdf doc docx xls xlsx txt jpg png".split())
_MEMBER = re.compile(rb"PK(?:\x03\x04.{22}(..)..|\x01\x02.{24}(..).{16})", re.S)  # APPNOTE 4.3


def first_in(parts: Iterable[Part]) -> str:
    """The name of the first program among the attached files, or in a zip file; or else ""."""
    return next((name for part in parts for name in _programs(part)), "")


def _programs(part: Part) -> Iterator[str]:
    ending, start = _ending(part.filename), part.start(100)
    is_dos = ending == "com" and start.startswith(b"MZ")  # most such names are a domain's
    if ending in _PROGRAMS or ending in _ALSO_IN_PROJECTS or is_dos:
        yield part.filename
    elif ending == "zip" or start.startswith(b"PK\x03\x04"):
        endings = {name: _ending(name) for name in _members(part.content())}
        is_project = not _SOURCES.isdisjoint(endings.values())
        for name, ending in endings.items():
            poses = "/" not in name and _ending(name.rpartition(".")[0]) in _DOCUMENTS
            if ending in _PROGRAMS or (ending in _ALSO_IN_PROJECTS and (poses or not is_project)):
                yield name


def _members(data: bytes) -> Iterator[str]:
    """From both of a member's headers. `zipfile` reads nothing of a file that is cut or damaged."""
    for header in _MEMBER.finditer(data):
        end = header.end() + int.from_bytes(header[1] or header[2], "little")
        yield data[max(header.end(), end - 100) : end].decode("cp437")


def _ending(name: str) -> str:
    """Windows drops dots and spaces at the end of a name."""
    _, dot, ending = name.rstrip(". ").rpartition(".")
    return ending.lower() if dot else ""
