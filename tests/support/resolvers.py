"""Resolvers on loopback, none of which asks any other: real ones, and one that can misbehave."""

import heapq
import itertools
import select
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress

import dns.exception
import dns.message
import dns.query
import dns.rcode
import dns.rdatatype
import dns.rrset

from tests.support.programs import need, open_folder
from tests.support.running import eventually, free_port

_UNBOUND = """
server:
  interface: 127.0.0.1@{port}
  directory: {root}
  chroot: ""
  username: ""
  pidfile: ""
  use-syslog: no
  logfile: {root}/log
  log-queries: yes
  module-config: iterator
  qname-minimisation: no
  do-not-query-localhost: no
  local-zone: . static
"""
_STUB = """
server:
  local-zone: {zone} transparent
stub-zone:
  name: {zone}
  stub-addr: 127.0.0.1@{port}
"""


def txt(text):
    """A TXT record as a zone file has it, in strings of at most 255 bytes."""
    return "TXT " + " ".join(f'"{text[at : at + 255]}"' for at in range(0, len(text), 255))


def _is_up(port):
    with suppress(dns.exception.DNSException, OSError):
        return dns.query.udp(dns.message.make_query("localhost", "A"), "127.0.0.1", 0.1, port)


class Unbound(ExitStack):
    def __init__(self, records, lists=None):
        """`records` has a record or a list of them for each name.

        `lists` are rbldnsd's: for each zone, its kind of data and the lines of its file.
        """
        super().__init__()
        self._records, self._lists = records, lists or {}
        self._programs = need("unbound"), need("rbldnsd")
        self.root, self.port = self.enter_context(open_folder()), free_port()
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        settings, port = _UNBOUND.format(root=self.root, port=self.port), free_port()
        self.of_lists = f"127.0.0.1:{port}"  # rbldnsd itself, which refuses all else
        for name, some in self._records.items():
            for record in [some] if isinstance(some, str) else some:
                settings += f"  local-data: '{name} {record}'\n"
        for zone, (_, lines) in self._lists.items():
            (self.root / zone).write_text("".join(f"{line}\n" for line in lines))
            settings += _STUB.format(zone=zone, port=port)
        (self.root / "unbound.conf").write_text(settings)
        if zones := [f"{x}:{kind}:{self.root / x}" for x, (kind, _) in self._lists.items()]:
            self._start([self._programs[1], "-n", "-b", f"127.0.0.1/{port}", *zones], port)
        self._start([self._programs[0], "-d", "-c", self.root / "unbound.conf"], self.port)
        return self

    @property
    def asked(self):
        lines = (self.root / "log").read_text().splitlines()
        return [line.split()[-3].rstrip(".") for line in lines if line.endswith(" IN")]

    def _start(self, command, port):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        self.callback(process.wait)
        self.callback(process.kill)
        eventually(lambda: _is_up(port))


class Scripted(ExitStack):
    """It counts its questions. `answer` may be replaced, to return any bytes or None."""

    def __init__(self, records=None, delay=0.0, ttl=0):
        super().__init__()
        self.records, self.delay, self.ttl, self.asked = records or {}, delay, ttl, []
        self._socket = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self._socket.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"

    def __enter__(self):
        stop = threading.Event()
        thread = threading.Thread(target=self._serve, args=[stop], daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(stop.set)
        return self

    def answer(self, query):
        (question,), response = query.question, dns.message.make_response(query, True)
        name = question.name
        for _ in range(10):
            some = self.records.get(b".".join(name.labels[:-1]).decode("latin-1").lower(), [])
            pairs = [x.partition(" ")[::2] for x in ([some] if isinstance(some, str) else some)]
            wanted = dns.rdatatype.to_text(question.rdtype), "CNAME"
            if not (found := [(kind, data) for kind, data in pairs if kind in wanted]):
                if ("TIMEOUT", "") in pairs:
                    return None
                response.set_rcode(dns.rcode.NOERROR if pairs else dns.rcode.NXDOMAIN)
                soa = f". . 1 1 1 1 {self.ttl}"
                response.authority.append(dns.rrset.from_text(".", self.ttl, "IN", "SOA", soa))
                break
            kind, data = found[0][0], [data for _, data in found]
            response.answer.append(dns.rrset.from_text_list(name, self.ttl, "IN", kind, data))
            if kind != "CNAME":
                break
            name = response.answer[-1][0].target
        else:
            response.answer.clear()
            response.set_rcode(dns.rcode.SERVFAIL)
        return response.to_wire(max_size=60_000)

    def _serve(self, stop):
        due, order = [], itertools.count()
        while not stop.is_set():
            wait = min(max(due[0][0] - time.monotonic(), 0), 0.02) if due else 0.02
            if select.select([self._socket], [], [], wait)[0]:
                data, client = self._socket.recvfrom(4_096)
                query = dns.message.from_wire(data)
                self.asked.append(query.question[0].name.to_text(True))
                if reply := self.answer(query):
                    heapq.heappush(due, (time.monotonic() + self.delay, next(order), reply, client))
            while due and due[0][0] <= time.monotonic():
                self._socket.sendto(*heapq.heappop(due)[2:])
