"""A proxy before Dovecot that gives the replies for which mail providers are known."""

import re
import socket
import socketserver
import threading
from contextlib import suppress

HANG_UP = b"hang up"


class Provider(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Session)
        self.behind, self.address = port, f"127.0.0.1:{self.server_address[1]}"
        self.replies = {}  # by a pattern of the command
        self.limit = 0  # above 0, it pages as Yahoo does
        self.commands, self.transferred = [], 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    is_uid_only, newest = False, 0

    def handle(self):
        with (
            socket.create_connection(("127.0.0.1", self.server.behind)) as behind,
            suppress(OSError),
        ):
            threading.Thread(target=self.pass_back, args=(behind,), daemon=True).start()
            for line in self.rfile:
                self.server.commands.append(line)
                self.server.transferred += len(line)
                replies = [
                    x for pattern, x in self.server.replies.items() if re.search(pattern, line)
                ]
                replies += self.as_yahoo_asked(line) if self.server.limit else []
                if not replies:
                    behind.sendall(line)
                elif replies[0] == HANG_UP:
                    break
                else:
                    self.wfile.write(line.split()[0] + b" " + replies[0] + b"\r\n")
            behind.shutdown(socket.SHUT_RDWR)

    def pass_back(self, behind):
        with suppress(OSError, ValueError):
            answers = behind.makefile("rb")
            while data := answers.readline() if self.server.limit else answers.read1(65_536):
                self.server.transferred += len(data)
                self.wfile.write(self.as_yahoo_answers(data) if self.server.limit else data)
            self.connection.shutdown(socket.SHUT_RDWR)

    def as_yahoo_asked(self, line):
        if b"ENABLE UIDONLY" in line:
            self.is_uid_only = True
            self.wfile.write(b"* ENABLED UIDONLY\r\n")
            return [b"OK"]
        if b"MODSEQ" in line or (self.is_uid_only and re.search(rb"SEARCH \d", line)):
            return [b"BAD"]
        return [b"NO [MESSAGELIMIT]"] * (b"FETCH" in line and line.count(b",") >= self.server.limit)

    def as_yahoo_answers(self, line):
        """Until UIDONLY is on it shows only the newest, and it never finds more than the limit."""
        limit = self.server.limit
        if found := re.match(rb"\* OK \[UIDNEXT (\d+)", line):
            self.newest = int(found[1])
            return line + b"* OK [HIGHESTMODSEQ %d]\r\n" % self.newest
        if line.startswith(b"* SEARCH "):
            shown = [
                x for x in line.split()[2:] if self.is_uid_only or int(x) >= self.newest - limit
            ]
            return b" ".join([b"* SEARCH", *shown[-limit:]]) + b"\r\n"
        return (
            re.sub(rb"^\* \d+ FETCH \(UID (\d+) ", rb"* \1 UIDFETCH (", line)
            if self.is_uid_only
            else line
        )
