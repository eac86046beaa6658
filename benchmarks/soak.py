"""The daemon's memory, while the proxy, LMTP and the milter take all the mail that they can.

The history is on. Every message has a sender and an identity of its own, and half of the 2,000
recipients have a personal model. It needs Postfix's `smtp-sink`.
"""

import argparse
import asyncio
import os
import random
import re
import statistics
import struct
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path

from benchmarks.common import (
    SPAMFILTER,
    engine_in,
    family,
    free_port,
    load,
    private_mib,
    row,
    server,
    teach,
)
from benchmarks.proxy import on_wire
from spamfilter.listeners.milter import packet, read_packet

_USERS, _CLIENTS = 2_000, 5  # clients at each door
_SAMPLE_EVERY = 5  # seconds


async def by_smtp(port, greeting, to, raw):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    envelope = greeting + b" client.example", b"MAIL FROM:<a@example.org>", b"RCPT TO:<%s>" % to
    for line in (*envelope, b"DATA", on_wire(raw), b"QUIT"):
        while (reply := await reader.readline())[3:4] == b"-":
            pass
        if reply[:1] not in (b"2", b"3"):
            raise SystemExit(f"the daemon said {reply}")
        writer.write(line + b"\r\n")
    await reader.read()
    writer.close()


async def by_milter(port, _, to, raw):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head, _, body = raw.partition(b"\n\n")
    fields = re.findall(rb"^([!-9;-~]+): ?(.*(?:\n[ \t].*)*)", head, re.M)
    packets = [(b"O", struct.pack(">III", 6, 0x1FF, 0))]
    packets += [(b"M", b"<a@example.org>\0"), (b"R", b"<%s>\0" % to)]
    packets += [(b"L", b"%s\0%s\0" % field) for field in fields] + [(b"N", b"")]
    packets += [(b"B", body[at : at + 65_535]) for at in range(0, len(body), 65_535)]
    writer.write(b"".join(packet(*each) for each in [*packets, (b"E", b"")]))
    for _ in range(len(packets) + 1):
        while (await read_packet(reader))[0] in b"im":  # changes to headers come before the reply
            pass
    writer.close()


async def soak(ports, raws, minutes, pid):
    """The messages that each door took, and samples of each process's memory."""
    end, numbers, draw = time.monotonic() + 60 * minutes, count(), random.Random(0)
    sent, samples = Counter(), []

    async def client(door, send, greeting):
        while time.monotonic() < end:
            number = next(numbers)
            raw = draw.choice(raws).replace(b"\nSubject: ", b"\nSubject: n%d " % number, 1)
            raw = re.sub(rb"(\nFrom: [^@\n]*@)", rb"\1d%d." % number, raw, count=1)
            await send(ports[door], greeting, b"user%d@example.net" % draw.randrange(_USERS), raw)
            sent[door] += 1

    async def sample():
        while time.monotonic() < end:
            await asyncio.sleep(_SAMPLE_EVERY)
            samples.append([*map(private_mib, family(pid))])
            if len(samples) % (60 // _SAMPLE_EVERY) == 0:
                sizes = " ".join(f"{size:.0f}" for size in samples[-1])
                print(f"after {sent.total():,} messages, MiB: {sizes}", flush=True)

    doors = [("listen", by_smtp, b"EHLO"), ("lmtp", by_smtp, b"LHLO"), ("milter", by_milter, b"")]
    await asyncio.gather(sample(), *(client(*door) for door in doors * _CLIENTS))
    return sent, samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, metavar="INDEX")
    parser.add_argument("--minutes", type=float, default=20)
    args = parser.parse_args()
    mail, sink = load(args.index), free_port()
    ports = {door: free_port() for door in ("listen", "lmtp", "milter")}
    flags = [f"--{door}=127.0.0.1:{port}" for door, port in ports.items()]
    flags += ["--history", f"--relay=127.0.0.1:{sink}"]
    user = ["-u", "nobody"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory() as store, tempfile.TemporaryFile() as log:
        with engine_in(store) as engine:
            teach(engine, mail)
            for number in range(_USERS // 2):
                teach(engine, mail[number : number + 3], f"user{number}@example.net")
        serve = [SPAMFILTER, "serve", "--data-dir", store, *flags]
        with (
            server(["smtp-sink", *user, f"127.0.0.1:{sink}", 256], sink),
            server(serve, ports["listen"], stderr=log) as daemon,
        ):
            raws = [raw for _, raw in mail]
            sent, samples = asyncio.run(soak(ports, raws, args.minutes, daemon.pid))
        log.seek(0)
        dropped = sum(map(int, re.findall(rb"at once' rows=(\d+)", log.read())))
    for door, messages in sent.items():
        row(f"--{door}, messages a second", messages / args.minutes / 60)
    row("rows of history that were dropped", dropped)
    worker, quarter = [sizes[1] for sizes in samples], len(samples) // 4
    second, last = map(statistics.median, (worker[quarter : 2 * quarter], worker[-quarter:]))
    row("the worker in the last quarter, beside the second", last, second, unit=" MiB")
    row("the worker at its largest", max(worker), unit=" MiB")


if __name__ == "__main__":
    main()
