"""A next hop that takes turns between connections and keeps nothing. Argument: a loopback port.

Postfix's `smtp-sink` answers no one else while a large message keeps coming.
"""

import asyncio
import sys


class Sink(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.tail, self.is_in_data = transport, b"", False
        transport.write(b"220 sink.example\r\n")

    def data_received(self, data):
        """Our relay waits for each reply, so a command or a message ends where a read does."""
        self.tail = (self.tail + data[-8:])[-8:]
        if self.tail.endswith(b"\r\n.\r\n" if self.is_in_data else b"\r\n"):
            self.is_in_data = not self.is_in_data and self.tail == b"DATA\r\n"
            self.tail = b""
            self.transport.write(b"354 Go\r\n" if self.is_in_data else b"250 OK\r\n")


async def main():
    server = await asyncio.get_running_loop().create_server(Sink, "127.0.0.1", int(sys.argv[1]))
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
