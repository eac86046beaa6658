"""The proxy's peer: aiosmtpd and aiosmtplib, filtering nothing. Arguments: two loopback ports."""

import asyncio
import sys

import aiosmtplib
from aiosmtpd.smtp import SMTP


class Server(SMTP):
    line_length_limit = 1 << 20  # the corpus has long lines


class Relay:
    async def handle_DATA(self, server, session, envelope):
        await aiosmtplib.send(
            envelope.content,
            sender=envelope.mail_from,
            recipients=envelope.rcpt_tos,
            hostname="127.0.0.1",
            port=int(sys.argv[2]),
            local_hostname="relay.example",
            start_tls=False,
        )
        return "250 OK"


async def main():
    server = await asyncio.get_running_loop().create_server(
        lambda: Server(Relay(), hostname="relay.example"), "127.0.0.1", int(sys.argv[1])
    )
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
