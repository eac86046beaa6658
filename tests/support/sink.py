"""A next hop that records exactly what it is sent, and misbehaves on request."""

import socket
import socketserver
import threading
from contextlib import suppress

EVERYTHING = ("PIPELINING", "SIZE", "8BITMIME", "SMTPUTF8", "DSN", "XFORWARD NAME ADDR HELO")


class Sink(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 64

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Session)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.offers = EVERYTHING
        self.commands, self.messages = [], []
        self.replies = {}  # part of a command, or b"." for the end of DATA; None hangs up
        self.hangs_up_in_data = False
        self.may_answer = threading.Event()
        self.may_answer.set()
        self.open_connections = set()

    def hang_up(self):
        for session in list(self.open_connections):
            session.connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()


class _Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.server.open_connections.add(self)
        with suppress(OSError):
            self.converse(self.server)
        self.server.open_connections.remove(self)

    def converse(self, sink):
        self.wfile.write(b"220 sink.example\r\n")
        for line in self.rfile:
            command = line.rstrip(b"\r\n")
            sink.commands.append(command)
            offers = "".join(f"250-{offer}\r\n" for offer in ("sink.example", *sink.offers))
            usual = {b"EHLO": offers.encode() + b"250 HELP", b"DATA": b"354 Go", b"QUIT": None}
            special = [
                reply for part, reply in sink.replies.items() if part != b"." and part in command
            ]
            reply = special[0] if special else usual.get(command[:4], b"250 Fine")
            if reply and reply.startswith(b"354"):
                self.wfile.write(reply + b"\r\n")
                reply = self.take_message(sink)
            if reply is None:
                return
            self.wfile.write(reply + b"\r\n")

    def take_message(self, sink):
        lines = []
        for line in self.rfile:
            if sink.hangs_up_in_data:
                return None
            if line.rstrip(b"\r\n") == b".":  # as lax as the laxest server
                reply = sink.replies.get(b".", b"250 Queued as 7Q")
                if reply and reply.startswith(b"250"):
                    sink.messages.append(b"".join(lines))
                sink.may_answer.wait()
                return reply
            lines.append(line.removeprefix(b"."))
        return None
