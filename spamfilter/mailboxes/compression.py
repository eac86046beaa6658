"""Compressed files, which are known by their first bytes: Dovecot gives them no suffix."""

import io
import sys
from typing import IO, Any

_GZIP, _BZIP2, _XZ, _ZSTD = b"\x1f\x8b", b"BZh", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"
_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
MAGICS = _GZIP, _BZIP2, _XZ, _ZSTD, _LZ4
_LARGEST_BLOCK = 1 << 20  # bytes, as in Dovecot's own reader


def unpacked(file: io.BufferedReader) -> IO[bytes] | io.BufferedIOBase:
    """The file itself, unless it is compressed."""
    magic = file.peek(len(_LZ4))
    if not magic.startswith(MAGICS):
        return file
    import bz2
    import gzip
    import lzma

    if magic.startswith(_GZIP):
        return gzip.GzipFile(fileobj=file)
    if magic.startswith(_BZIP2):
        return bz2.BZ2File(file)
    if magic.startswith(_XZ):
        return lzma.LZMAFile(file)
    if magic.startswith(_LZ4):
        return io.BufferedReader(_DovecotLz4(file))
    import zstandard

    return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)


def errors() -> tuple[type[Exception], ...]:
    """The exceptions that reading can raise, with the decompressors imported so far."""
    kinds = {"zlib": "error", "lzma": "LZMAError", "zstandard": "ZstdError"}
    kinds |= {"lz4.block": "LZ4BlockError"}
    loaded = (getattr(sys.modules[x], name) for x, name in kinds.items() if x in sys.modules)
    return OSError, EOFError, *loaded


class _DovecotLz4(io.RawIOBase):
    """Dovecot's iostream-lz4.h: the magic, a full block's size, and blocks after their own."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self._block_size = int.from_bytes(file.read(len(_LZ4) + 4)[len(_LZ4) :])
        self._block = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        import lz4.block

        while not (count := self._block.readinto(buffer)) and (size := self._file.read(4)):
            packed = self._file.read(min(int.from_bytes(size), _LARGEST_BLOCK))
            most = min(self._block_size, _LARGEST_BLOCK)
            self._block = io.BytesIO(lz4.block.decompress(packed, uncompressed_size=most))
        return count
