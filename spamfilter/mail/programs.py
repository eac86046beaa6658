"""Which attached files a computer runs when a person opens them. It goes by the file's name."""

from collections.abc import Iterable

from spamfilter.mail.mime import Part

# A shell or Python script opens in an editor, unless someone has first made it executable.
_PROGRAMS = frozenset("exe scr pif cpl msi msix appx lnk hta chm xll vbe jse wsf wsh apk".split())
_ALSO_IN_PROJECTS = frozenset("js vbs bat cmd ps1 reg jar".split())
_SOURCES = frozenset(
    "c h cc cpp cs css go gradle java json kt md php py rb rs sh toml ts yml patch diff".split()
)
_DOCUMENTS = frozenset("pdf doc docx xls xlsx txt jpg png".split())


def first_in(parts: Iterable[Part]) -> str:
    """The name of the first program among the attached files, or ""."""
    return next((part.filename for part in parts if _is_program(part)), "")


def in_archive(names: list[str]) -> list[str]:
    """Among source files, a script is one more of them, unless it poses as a document."""
    is_project = any(_ending(name) in _SOURCES for name in names)
    scripts = (x for x in names if _ending(x) in _ALSO_IN_PROJECTS)
    found = [x for x in scripts if not is_project or _ending(x.rpartition(".")[0]) in _DOCUMENTS]
    return [name for name in names if _ending(name) in _PROGRAMS] + found


def _is_program(part: Part) -> bool:
    ending = _ending(part.filename)
    if ending == "com":  # most such names are a domain's
        return part._replace(body=part.body[:100]).content().startswith(b"MZ")
    return ending in _PROGRAMS or ending in _ALSO_IN_PROJECTS


def _ending(name: str) -> str:
    """Windows drops dots and spaces at the end of a name."""
    _, dot, ending = name.rstrip(". ").rpartition(".")
    return ending.lower() if dot else ""
