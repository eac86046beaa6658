"""The text and links on the first pages of PDF files, as PDFium reads them in a child process."""

import ctypes
from collections.abc import Iterator
from contextlib import suppress

import pypdfium2
from pypdfium2 import raw as pdfium

from spamfilter.mail import limits
from spamfilter.system import helper

_MOST_LINKS = 50
_MOST_CHARACTERS = 20_000  # of a page
_FIRST = (
    b"%PDF-1.4\n1 0 obj<</Pages 2 0 R>>endobj 2 0 obj<</Kids[3 0 R]/Count 1>>endobj 3 0 obj<</Type"
    b"/Page/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/TrueType/BaseFont/A>>>>>>>>"
    b"endobj 4 0 obj<</Length 20>>stream\nBT /F 9 Tf (a) Tj ET\nendstream endobj"
    b" trailer<</Root 1 0 R>>"
)


def read(files: list[bytes]) -> str:
    """The text of the PDF files. Each page's links follow its text."""
    texts = helper.within(limits.seconds_for(sum(map(len, files))), _texts(files[: limits.FILES]))
    return "\n".join(texts).encode(errors="replace").decode().replace("\r\n", "\n")


def _texts(files: list[bytes]) -> Iterator[str]:
    for data in files:
        with suppress(pypdfium2.PdfiumError):
            yield from _pages(data)


def _pages(data: bytes) -> Iterator[str]:
    document = pypdfium2.PdfDocument(data)
    for number in range(min(len(document), limits.PDF_PAGES)):
        page = document[number]
        yield page.get_textpage().get_text_range()[:_MOST_CHARACTERS]
        place, link, uri = ctypes.c_int(0), pdfium.FPDF_LINK(), ctypes.create_string_buffer(2_000)
        while place.value < _MOST_LINKS and pdfium.FPDFLink_Enumerate(page, place, link):
            action = pdfium.FPDFLink_GetAction(link)
            if 0 < pdfium.FPDFAction_GetURIPath(document, action, uri, len(uri)) <= len(uri):
                yield uri.value.decode(errors="replace")


list(_pages(_FIRST))  # PDFium lists the machine's fonts once; no child should pay for that
