"""The proxy's throughput, latency and memory, with corpus mail and Postfix's `smtp-sink`."""

import argparse
import asyncio
import base64
import os
import re
import smtplib
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import cycle, takewhile
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.common import (
    SPAMFILTER,
    alternate,
    engine_in,
    family,
    free_port,
    load,
    row,
    server,
    teach,
)

AS_NOBODY = ["-u", "nobody"] if os.geteuid() == 0 else []
ENVELOPE = (
    b"EHLO client.example",
    b"MAIL FROM:<a@example.org>",
    b"RCPT TO:<b@example.net>",
    b"DATA",
)


def on_wire(raw):
    lines = re.sub(rb"\r\n|\r|\n", b"\r\n", raw.partition(b"\n")[2] if raw[:5] == b"From " else raw)
    return lines.replace(b"\n.", b"\n..").removesuffix(b"\r\n") + b"\r\n."


def send_all(port, messages, count=20):
    """So many clients, with a connection for each message. Returns the rate, p50 and p99."""
    latencies = []

    async def client():
        for message in messages:
            started = time.perf_counter()
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            for line in (*ENVELOPE, message, b"QUIT"):
                while (reply := await reader.readline())[3:4] == b"-":
                    pass
                if reply[:1] not in (b"2", b"3"):
                    raise SystemExit(f"the relay said {reply}")
                writer.write(line + b"\r\n")
            latencies.append(1000 * (time.perf_counter() - started))
            await reader.readline()
            writer.close()

    async def clients():
        await asyncio.gather(*(client() for _ in range(count)))

    started = time.perf_counter()
    asyncio.run(clients())
    return len(latencies) / (time.perf_counter() - started), *np.percentile(latencies, [50, 99])


def send_large(port, message, times):
    for _ in range(times):
        with smtplib.SMTP("127.0.0.1", port, "client.example") as client:
            codes = [client.docmd(line.decode())[0] for line in ENVELOPE]
            client.send(message)
            if [*codes, client.getreply()[0]] != [250, 250, 250, 354, 250]:
                raise SystemExit("the large message was refused")


def p99_during(port, wire, target, *arguments):
    process = get_context("fork").Process(target=target, args=arguments)
    process.start()
    p99 = send_all(port, takewhile(lambda _: process.is_alive(), cycle(wire)))[2]
    if process.exitcode:
        raise SystemExit("the disturbance failed")
    return p99


def rebuild(store):
    for _ in range(3):
        subprocess.run(
            [SPAMFILTER, "rebuild", "--data-dir", store], check=True, capture_output=True
        )


def train(store, mail):
    with tempfile.TemporaryDirectory() as folder:
        for number, (_, raw) in enumerate(mail):
            Path(folder, str(number)).write_bytes(
                raw.replace(b"Subject: ", b"Subject: %f" % time.time(), 1)
            )
        command = [SPAMFILTER, "train", "--data-dir", store, "--ham", folder]
        subprocess.run(command, check=True, capture_output=True)


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def serve(store, port, sink, *flags):
    places = ["--listen", f"127.0.0.1:{port}", "--relay", f"127.0.0.1:{sink}"]
    return server([SPAMFILTER, "serve", "--data-dir", store, *places, *flags], port)


def in_turns(wire, *ports):
    """For each port, the median rate, p50 and p99 of 18 runs of a sixth of the corpus."""
    runs = [[send_all(port, iter(wire[n % 6 :: 6])) for port in ports] for n in range(18)]
    return np.median(runs, axis=0).T


def after_a_rest(wire, port):
    time.sleep(2)  # the history of the run before may still be being written
    return send_all(port, iter(wire))[0]


def throughput(wire, store):
    sink, ours, bare, more = (free_port() for _ in range(4))
    with (
        server(["smtp-sink", *AS_NOBODY, f"127.0.0.1:{sink}", 256], sink),
        server([sys.executable, "-m", "benchmarks.bare_relay", bare, sink], bare),
        serve(store, ours, sink),
    ):
        rates, p50, p99 = in_turns(wire, ours, bare)
        row("serve, 20 connections, beside a bare relay", *rates, unit="/s")
        row("  p50", *p50, unit=" ms")
        row("  p99", *p99, unit=" ms")
        with serve(store, more, sink, "--workers", 2):
            row("  with --workers 2", *in_turns(wire, more, bare)[0], unit="/s")
        with serve(store, more, sink, "--history"):
            rates = alternate(5, *(partial(after_a_rest, wire, port) for port in (more, bare)))
            row("  with --history, for the whole corpus", *rates, unit="/s")


def disturbed(mail, wire, store):
    sink, ours = free_port(), free_port()
    small = [message for message in wire if len(message) < 20_000]
    large = b"Content-Type: video/mp4\r\nContent-Transfer-Encoding: base64\r\n\r\n"
    large += base64.encodebytes(os.urandom(37 << 20)).replace(b"\n", b"\r\n") + b".\r\n"
    html = (
        b"Content-Type: text/html\r\n\r\n"
        + "<p style='color:red'>wоrd</p>\r\n".encode() * 130_000
        + b".\r\n"
    )
    with (
        server([sys.executable, "-m", "benchmarks.fair_sink", sink], sink),
        serve(store, ours, sink) as daemon,
    ):
        calm, passing, tangled, rebuilding, training = alternate(
            3,
            lambda: send_all(ours, iter(small))[2],
            lambda: p99_during(ours, small, send_large, ours, large, 3),
            lambda: p99_during(ours, small, send_large, ours, html, 10),
            lambda: p99_during(ours, small, rebuild, store),
            lambda: p99_during(ours, small, train, store, mail),
        )
        peak = peak_mib(family(daemon.pid)[1])
    row("p99 of small mail while 50 MiB passes, beside calm", passing, calm, unit=" ms")
    row("  the worker's peak, mapped files and all", peak, unit=" MiB")
    row("p99 while 4 MiB of HTML passes", tangled, calm, unit=" ms")
    row("p99 while the corpus is trained", training, calm, unit=" ms")
    row("p99 while the model is rebuilt", rebuilding, calm, unit=" ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, metavar="INDEX")
    parser.add_argument("--copies", type=int, default=10, help="of the corpus to learn (10)")
    args = parser.parse_args()
    mail = load(args.index)
    with tempfile.TemporaryDirectory() as store:
        with engine_in(store) as engine:
            for copy in range(args.copies):
                tag = b"Subject: copy%d " % copy
                teach(engine, [(label, raw.replace(b"Subject: ", tag, 1)) for label, raw in mail])
        wire = [on_wire(raw) for _, raw in mail]
        disturbed(mail, wire, store)
        throughput(wire, store)


if __name__ == "__main__":
    main()
