"""DKIM (RFC 6376, RFC 8463). dkimpy reads the keys and checks each signature of the headers.

The body is hashed here, piece by piece, and only for a signature that holds. The library would
take it whole for each signature, and a run of spaces costs it quadratic time.

A signature must cover the whole body. `l=` is ignored, so it earns nothing for what follows it.
"""

import asyncio
import base64
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import dkim

from spamfilter.lookups.findings import NO_ANSWER, Finding, MessageBytes, Method
from spamfilter.lookups.resolver import Inquiry, NoAnswerError
from spamfilter.mail import headers, limits, people, sites

MOST_SIGNATURES = 10
_LONGEST_SIGNATURE, _MOST_SIGNED_FIELDS = 4_096, 200
_MOST_KEY_BITS, _MOST_EXPONENT_BITS = 8_192, 64  # a larger key could take seconds to use
_PIECE = 1 << 17
_FIELD = re.compile(rb"^([!-9;-~]++[ \t]*+):(.*+\n(?:[ \t].*+\n)*+)", re.M)
_SIGNER = re.compile(rb"(?:^|;)\s*+d\s*+=\s*+([^;\s]{1,255})")
_SPACES = re.compile(rb"  ++")


class Signed:
    """A message, and its signatures. Those of the domain in From are tried first."""

    def __init__(self, text: MessageBytes, domain: str) -> None:
        head = text.pieces[0]
        start = headers.start_of(head)
        end = headers.end_of(head, start)
        block = head[start : min(end, start + limits.HEADER_BYTES)].replace(b"\r\n", b"\n")
        is_signed = b"dkim-signature" in block.lower()
        found = _FIELD.findall(block.replace(b"\n", b"\r\n")) if is_signed else []
        self._fields = [(x.rstrip().lower(), (x, y)) for x, y in found[: limits.HEADER_FIELDS]]
        signatures = [field for name, field in self._fields if name == b"dkim-signature"]
        signatures.sort(key=lambda field: not sites.is_same_site(_signer(field[1]), domain))
        self.signatures = signatures[:MOST_SIGNATURES]
        self._body = [memoryview(piece) for piece in text.pieces]
        self._body[0] = self._body[0][head.find(b"\n", end) + 1 or len(head) :]
        self._is_whole = text.is_whole
        self._hashes: dict[tuple[bool, object], bytes] = {}
        self._hashing = asyncio.Lock()

    async def check(self, inquiry: Inquiry, field: tuple[bytes, bytes]) -> Finding:
        try:
            result = "pass" if await self._holds(inquiry, field) else "fail"
        except NoAnswerError:
            result = NO_ANSWER
        except Exception:  # the library raises all kinds for an odd signature or key
            result = "permerror"
        return Finding(Method.DKIM, result, _signer(field[1]))

    async def _holds(self, inquiry: Inquiry, field: tuple[bytes, bytes]) -> bool:
        tags = dkim.parse_tag_value(field[1] if len(field[1]) <= _LONGEST_SIGNATURE else b"")
        dkim.validate_signature_fields(tags)
        names = [name.strip().lower() for name in tags[b"h"].split(b":")]
        if b"from" not in names or len(names) > _MOST_SIGNED_FIELDS:  # RFC 6376 6.1.1
            raise ValueError(names)
        selector = people.ascii_domain(tags[b"s"].decode())
        records = await inquiry.texts(f"{selector}._domainkey.{_signer(field[1])}")
        verifier, signed = dkim.DKIM(), {*names}
        key = next(record for record in records if b"p=" in record)
        verifier.pk, verifier.keysize, verifier.ktag, verifier.seqtlsrpt = _key(key)
        verifier.headers = [each for name, each in self._fields if name in signed]
        claimed = base64.b64decode(tags.pop(b"bh"))  # without it, the library leaves the body alone
        if inquiry.seconds_left < 0:
            raise NoAnswerError
        if not verifier.verify_sig_process(tags, names, field, None):
            return False
        how = tags.get(b"c", b"").endswith(b"/relaxed"), dkim.HASH_ALGORITHMS[tags[b"a"]]
        async with self._hashing:
            if how not in self._hashes:
                self._hashes[how] = await self._hash(inquiry, *how)
        return self._hashes[how] == claimed

    async def _hash(self, inquiry: Inquiry, is_relaxed: bool, algorithm: Any) -> bytes:
        digest = algorithm()
        for number, piece in enumerate(canonical(self._body, is_relaxed=is_relaxed)):
            digest.update(piece)
            if not self._is_whole or inquiry.seconds_left < 0:
                raise NoAnswerError
            if number > 1:
                await asyncio.sleep(0)
        return bytes(digest.digest())


def canonical(body: Sequence[bytes | memoryview], *, is_relaxed: bool) -> Iterator[bytes]:
    """RFC 6376 3.4.3 and 3.4.4, for a body with either kind of line end."""
    held, line_ends, is_empty = b"", 0, True
    slices = (piece[at : at + _PIECE] for piece in body for at in range(0, len(piece), _PIECE))
    for piece in (*slices, b"\n"):
        text = (held + piece).replace(b"\r\n", b"\n")
        if is_relaxed:
            text = _SPACES.sub(b" ", text.replace(b"\t", b" ")).replace(b" \n", b"\n")
        settled = text.removesuffix(b"\r").removesuffix(b" ")  # the next piece may end the line
        held, content = text[len(settled) :], settled.rstrip(b"\n")
        yield (b"\n" * line_ends + content).replace(b"\n", b"\r\n") if content else b""
        line_ends = len(settled) - len(content) + (0 if content else line_ends)
        is_empty &= not content
    yield b"" if is_relaxed and is_empty else b"\r\n"


def _signer(value: bytes) -> str:
    found = _SIGNER.search(value, 0, _LONGEST_SIGNATURE)
    return people.ascii_domain(found[1].decode(errors="replace")) if found else ""


@lru_cache(maxsize=256)
def _key(record: bytes) -> Any:
    key, bits, kind, _ = found = dkim.evaluate_pk("", record[: _MOST_KEY_BITS // 4])
    exponent = key["publicExponent"] if kind == b"rsa" else 0
    if bits > _MOST_KEY_BITS or exponent.bit_length() > _MOST_EXPONENT_BITS:
        raise ValueError(bits)
    return found
