"""The text and links on the first pages of PDF files.

A few hundred bytes of PDF can stand for hours of work or gigabytes, in more ways than a check could
list. So PDFium reads them in a child process that a timer kills, and what it has sent counts.
"""

import ctypes
import gc
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import suppress

import pypdfium2
from pypdfium2 import raw as pdfium

from spamfilter.mail import limits

_SECONDS, _MOST_SECONDS = 0.025, 0.25  # of processor time: for up to 100 KB, and at any size
_MOST_LINKS = 50
_MOST_CHARACTERS = 20_000  # of a page
_FIRST = (
    b"%PDF-1.4\n1 0 obj<</Pages 2 0 R>>endobj 2 0 obj<</Kids[3 0 R]/Count 1>>endobj 3 0 obj<</Type"
    b"/Page/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/TrueType/BaseFont/A>>>>>>>>"
    b"endobj 4 0 obj<</Length 20>>stream\nBT /F 9 Tf (a) Tj ET\nendstream endobj"
    b" trailer<</Root 1 0 R>>"
)
_FORKING = threading.Lock()  # so that no other child holds our pipe open


def read(files: list[bytes]) -> str:
    """Links follow the text of their page."""
    seconds = min(_SECONDS * max(sum(map(len, files)) / 100_000, 1), _MOST_SECONDS)
    with _FORKING, warnings.catch_warnings(action="ignore"):  # the child takes no thread's lock
        source, sink = os.pipe()
        try:
            if not (child := os.fork()):
                _serve(files, sink, seconds)
        except OSError:
            child = 0
        os.close(sink)
    with open(source, "rb") as pipe:
        text = pipe.read().decode(errors="replace")
    if child:
        with suppress(ChildProcessError):  # a program that embeds us may reap its children itself
            os.waitpid(child, 0)
    return text.replace("\r\n", "\n")


def _serve(files: list[bytes], sink: int, seconds: float) -> None:
    try:
        gc.disable()
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        for number in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.alarm(5)
        with open(sink, "wb") as pipe:
            for data in files[: limits.PDF_FILES]:
                with suppress(pypdfium2.PdfiumError):
                    for text in _pages(data):
                        pipe.write(text.encode(errors="replace") + b"\n")
                        pipe.flush()
    finally:
        os._exit(0)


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
