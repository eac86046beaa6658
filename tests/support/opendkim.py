"""The real OpenDKIM, as a signer or a verifier. It has its keys from files, and asks no DNS."""

import base64
import re
import socket
import struct
import subprocess
from contextlib import ExitStack
from functools import cache

from spamfilter.listeners.milter import packet
from tests.support.mail import crlf
from tests.support.programs import need, open_folder
from tests.support.running import eventually, free_port, is_listening

_FIELD = re.compile(rb"^([!-9;-~]+):(.*(?:\n[ \t].*)*)", re.M)
_QUEUE_ID = packet(b"D", b"Mi\0A1\0j\0mx\0")


@cache
def key(kind):
    """A private key, and the DNS record of its public half. Its selector is its kind."""
    private = subprocess.check_output(
        ["openssl", "genpkey", "-algorithm", kind], stderr=subprocess.DEVNULL
    )
    public = subprocess.check_output(
        ["openssl", "pkey", "-pubout", "-outform", "DER"], input=private
    )
    public = public[-32:] if kind == "ed25519" else public
    return private, f"v=DKIM1; k={kind}; p={base64.b64encode(public).decode()}"


class OpenDkim(ExitStack):
    def __init__(self, settings, files=()):
        super().__init__()
        self._command = need("opendkim")
        self._root, self.port = self.enter_context(open_folder()), free_port()
        (self._root / "dns").touch()
        for name, content in dict(files).items():
            (self._root / name).write_bytes(content)
        usual = (
            f"Socket inet:{self.port}@127.0.0.1\nRequireSafeKeys no\nTestDNSData file:ROOT/dns\n"
        )
        (self._root / "conf").write_text((usual + settings).replace("ROOT", str(self._root)))

    @classmethod
    def signer(cls, domain, kind="rsa", more=""):
        """It signs all mail for this domain, whatever its From."""
        files = {"key": key(kind)[0], "table": b"* one\n", "hosts": b"0.0.0.0/0\n"}
        tables = f"KeyTable csl:one={domain}:{kind}:ROOT/key\nSigningTable refile:ROOT/table\n"
        how = f"Mode s\nInternalHosts ROOT/hosts\nSignatureAlgorithm {kind}-sha256\n"
        return cls(how + tables + more, files)

    @classmethod
    def verifier(cls, domain, more=""):
        lines = (f"{kind}._domainkey.{domain} {key(kind)[1]}\n" for kind in ("rsa", "ed25519"))
        return cls(f"Mode v\n{more}", {"dns": "".join(lines).encode()})

    def __enter__(self):
        process = subprocess.Popen([self._command, "-f", "-x", self._root / "conf"])
        self.callback(process.wait)
        self.callback(process.kill)
        eventually(lambda: is_listening(self.port))
        return self

    def added(self, raw):
        """The fields that it would add to a message with LF line ends, as its MTA is told."""
        head, _, body = raw.partition(b"\n\n")
        body = crlf(body)
        steps = [packet(b"O", struct.pack(">III", 6, 0x1FF, 0x100302))]
        steps += [packet(b"C", b"host\x004\0\0" + b"192.0.2.1\0")]
        steps += [
            _QUEUE_ID + packet(b"M", b"<a@example.org>\0"),
            packet(b"R", b"<b@example.net>\0"),
        ]
        steps += [packet(b"L", b"%s\0%s\0" % field) for field in _FIELD.findall(head)]
        steps += [packet(b"N")]
        steps += [packet(b"B", body[at : at + 60_000]) for at in range(0, len(body), 60_000)]
        with socket.create_connection(("127.0.0.1", self.port), 20) as link:
            replies, fields = link.makefile("rb"), b""

            def reply():
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
                return replies.read(int.from_bytes(replies.read(4)))

            for step in steps:
                link.sendall(step)
                if reply()[:1] not in (b"c", b"O"):
                    return b""
            link.sendall(packet(b"E"))
            while (said := reply())[:1] in (b"i", b"m"):
                name, value, _ = said[5:].split(b"\0")
                fields += b"%s:%s\n" % (name, value.replace(b"\r", b"")) if value else b""
        return fields

    def signed(self, raw):
        return self.added(raw) + raw
