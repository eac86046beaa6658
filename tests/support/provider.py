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
        self.commands, self.transferred = [], 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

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
                if not replies:
                    behind.sendall(line)
                elif replies[0] == HANG_UP:
                    break
                else:
                    self.wfile.write(line.split()[0] + b" " + replies[0] + b"\r\n")
            behind.shutdown(socket.SHUT_RDWR)

    def pass_back(self, behind):
        with suppress(OSError, ValueError):
            while data := behind.recv(65_536):
                self.server.transferred += len(data)
                self.wfile.write(data)
            self.connection.shutdown(socket.SHUT_RDWR)
