"""How much of a message is read. Past a limit, it is scored on what was read, and kept whole."""

HEADER_BYTES = 1 << 20
HEADER_FIELDS = 2_000
FIELD_BYTES = 8_192
BODY_BYTES = 4 << 20
MIME_DEPTH = 50
MIME_PARTS = 1_000
TEXT_BYTES = 1 << 20  # all text parts together, before HTML is stripped
HTML_TAGS = 10_000  # bounds depth too: the HTML standard's parser is quadratic in depth
HTML_ATTRIBUTES = 60  # of one tag, in which it is quadratic too

# Twice the body, so that the cut at BODY_BYTES falls in one place with either line end.
MESSAGE_BYTES = HEADER_BYTES + 2 * BODY_BYTES
