"""The tokenizer: a message to hashed features, and those hashes back to names for `explain`."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from spamfilter.features import groups, letters, stems, words
from spamfilter.features.domains import Domains
from spamfilter.features.groups import RUN_BYTES, Evidence, Group
from spamfilter.features.record import GROUP_BITS, Features
from spamfilter.mail.content import Content
from spamfilter.mail.message import Message

_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: Knuth's multiplicative hash
# By group number. A word is the same feature in the opening as after it; only its vote differs.
_SALTS = np.maximum(np.arange(1 << GROUP_BITS), Group.WORD).astype(np.uint64) * _MIX
_HASH_BITS = np.uint32(0xFFFFFFFF >> GROUP_BITS << GROUP_BITS)
_RUN_MASKS = {group: np.uint64((1 << 8 * width) - 1) for group, width in RUN_BYTES.items()}
_NO_KEYS, _NO_STEMS = np.zeros(0, np.uint32), np.zeros(0, np.uint64)
_NO_EVIDENCE = Evidence({}, {})
_A_CAPTION = 100  # characters


class Tokens(NamedTuple):
    """All that a model is shown of a message."""

    features: Features  # with no stems, until `with_stems`
    evidence: Evidence  # what the keys were made of
    subject: str
    text: str
    own: int  # the length of the text before any HTML quotation or attached message
    attached: int  # the length of the text before any attached file
    is_bare_picture: bool
    writers: tuple[bytes, bytes]  # From and Reply-To
    trappings: groups.Trappings | None = None
    has_stems: bool = False

    def with_stems(self) -> "Tokens":
        """Lessons and the textbook models need these. They are a third of the work."""
        if self.has_stems:
            return self
        hashes, counts = stems.count(self.words())
        features = Features(self.features.keys, hashes, counts, self.features.vector)
        return self._replace(features=features, has_stems=True)

    def words(self) -> list[bytes]:
        return words_in(f"{self.subject}\n{self.text}")


def tokenize(
    message: Message, content: Content, domains: Domains | None, *, keeps_names: bool = True
) -> Tokens:
    """Without the lists of domains, it makes no keys."""
    subject = message.header(b"subject")
    evidence = groups.gather(message, subject, content, domains) if domains else _NO_EVIDENCE
    keys = distinct(keys_of(evidence)) if domains else _NO_KEYS
    return Tokens(
        Features(keys, _NO_STEMS, _NO_KEYS),
        evidence if keeps_names else _NO_EVIDENCE,
        subject,
        content.text,
        content.own,
        content.attached,
        _is_bare_picture(message, content),
        (message.first.get(b"from", b""), message.first.get(b"reply-to", b"")),
        groups.trappings_of(message, content.text),
    )


def words_in(text: str) -> list[bytes]:
    return words.split(letters.normalise(text))


def _is_bare_picture(message: Message, content: Content) -> bool:
    if len(content.text) > _A_CAPTION:
        return False
    if "img" in content.traits:
        return len(content.links) <= 1  # its source may be listed as a link
    return not content.links and any(x.media_type.startswith("image/") for x in message.parts)


def key_names(evidence: Evidence, wanted: NDArray[Any]) -> dict[int, tuple[Group, bytes]]:
    """The group and text of each wanted key that the evidence has."""
    keys, names, start = keys_of(evidence), {}, 0
    wanted = np.sort(np.append(wanted, keys[:1]))  # never empty
    is_wanted = wanted.take(wanted.searchsorted(keys), mode="clip") == keys
    sources: dict[Group, bytes | list[bytes]] = {**evidence.tokens, **evidence.runs}
    for group, source in sources.items():
        width = RUN_BYTES.get(group, 1)
        end = start + max(len(source) - width + 1, 0)
        for at in is_wanted[start:end].nonzero()[0].tolist():
            text = source[at : at + width] if isinstance(source, bytes) else source[at]
            names[int(keys[start + at])] = group, text
        start = end
    return names


def keys_of(evidence: Evidence) -> NDArray[np.uint32]:
    """A key for each token and then for each run of bytes, in the order of their groups."""
    tokens = evidence.tokens.values()
    hashes = [np.frombuffer(b"".join(map(xxh3_64_digest, chain.from_iterable(tokens))), "<u8")]
    for group, run in evidence.runs.items():
        width = RUN_BYTES[group]
        windows = np.ndarray(max(len(run) - width + 1, 0), "<u8", run + bytes(8), strides=1)
        hashes.append(windows & _RUN_MASKS[group])
    sizes = [*map(len, tokens), *map(len, hashes[1:])]
    numbers = np.array([*evidence.tokens, *evidence.runs], np.uint32).repeat(sizes)
    mixed = np.concatenate(hashes)
    mixed += _SALTS.take(numbers)
    mixed *= _MIX
    mixed >>= 32
    keys = mixed.astype(np.uint32)
    keys &= _HASH_BITS
    keys |= numbers
    return keys


def distinct(keys: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Each hash once, in its lowest group."""
    keys.sort()
    is_first = np.empty(len(keys), bool)
    is_first[:1] = True
    np.greater_equal(keys[1:] ^ keys[:-1], 1 << GROUP_BITS, out=is_first[1:])
    return keys.compress(is_first)
