"""How much of a message is read. Past a limit, it is scored on what was read, and kept whole."""

HEADER_BYTES = 1 << 20
HEADER_FIELDS = 2_000
FIELD_BYTES = 8_192
BODY_BYTES = 4 << 20
MIME_DEPTH = 50
MIME_PARTS = 1_000
TEXT_BYTES = 1 << 20  # of one part, and of all text together once HTML is stripped
HTML_DEPTH = 400
PDF_PAGES = 3
FILES = 5  # the most PDF files that are read, and the most containers such as zip files
FILE_SECONDS, MOST_FILE_SECONDS = 0.025, 0.25  # of processor time: for each 100 KB, and in all
CONTAINER_SECONDS = 0.15  # at least: the RTF of a short note from Word takes a third of this

# Twice the body, so that the cut at BODY_BYTES falls in one place with either line end.
MESSAGE_BYTES = HEADER_BYTES + 2 * BODY_BYTES


def seconds_for(size: int) -> float:
    """The processor time that a library gets for attached files of so many bytes."""
    return min(FILE_SECONDS * max(size / 100_000, 1), MOST_FILE_SECONDS)


class OverBudgetError(Exception):
    pass


class Budget:
    """The work that one message's markup may cost. A unit is about what one plain tag does."""

    LEAST = 8_000  # the smallest budget, which any message of up to 100 KB gets

    def __init__(self, size: int) -> None:
        self.left = self.LEAST * min(max(size, 100_000), TEXT_BYTES) // 100_000
        self.entities = self.left // 2  # to decode, once the rest is spent

    def spend(self, work: int) -> None:
        """Charge for work before it is done."""
        self.left -= work
        if self.left < 0:
            raise OverBudgetError
