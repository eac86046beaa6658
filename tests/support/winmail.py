"""Writing winmail.dat files, by [MS-OXTNEF]."""

import base64
import struct

from tests.support.mail import part

BODY, RTF, HTML, CODEPAGE, FILENAME = 0x1000, 0x1009, 0x1013, 0x3FDE, 0x3707


def attribute(level, name, data):
    head = struct.pack("<BHHI", level, name, 6, len(data))
    return head + data + struct.pack("<H", sum(data) & 0xFFFF)


def properties(values):
    encoded = [struct.pack("<I", len(values))]
    for name, value in values.items():
        if isinstance(value, int):
            encoded.append(struct.pack("<HHI", 3, name, value))
        else:
            kind = 0x1F if isinstance(value, str) else 0x102
            data = f"{value}\0".encode("utf-16-le") if kind == 0x1F else value
            encoded += [struct.pack("<HHII", kind, name, 1, len(data)), data, bytes(-len(data) % 4)]
    return b"".join(encoded)


def tnef(values=None, files=(), more=b""):
    found = [b"\x78\x9f\x3e\x22\1\0", more, attribute(1, 0x9003, properties(values or {}))]
    for name, data in files:
        found += [attribute(2, 0x9002, bytes(14)), attribute(2, 0x800F, data)]
        found.append(attribute(2, 0x9005, properties({FILENAME: name})))
    return b"".join(found)


def winmail(data, media_type='application/ms-tnef; name="winmail.dat"'):
    return part(base64.encodebytes(data), media_type, "base64")
