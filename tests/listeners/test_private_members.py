"""We lean on members that aiosmtpd and asyncio do not promise. These fail if they change."""

import ast
import asyncio
import inspect

from aiosmtpd.smtp import SMTP

from spamfilter.listeners.proxy.session import Session

OVERRIDDEN = {"_handle_client", "_reset_timeout", "_timeout_cb", "_set_rset_state"}
READ = {"_reader", "_writer", "_timeout_handle", "_timeout_duration"}


def private_members(kind, context):
    nodes = ast.walk(ast.parse(inspect.getsource(kind)))
    return {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, context)
        if node.attr.startswith("_") and not node.attr.startswith("__")
    }


def test_aiosmtpd_still_calls_what_we_override_and_with_the_same_arguments():
    assert {
        name for name in vars(Session) if name in vars(SMTP) and name[0] == "_" != name[1]
    } == OVERRIDDEN
    assert private_members(SMTP, ast.Load) >= OVERRIDDEN
    for name in OVERRIDDEN:
        ours, theirs = (inspect.signature(getattr(kind, name)) for kind in (Session, SMTP))
        assert list(ours.parameters) == list(theirs.parameters)


def test_aiosmtpd_still_sets_what_we_read_and_nothing_that_we_set():
    ours, theirs = private_members(Session, ast.Store), private_members(SMTP, ast.Store)
    assert private_members(Session, ast.Load) - ours - vars(Session).keys() == READ
    assert theirs >= READ and not ours & theirs


def test_a_stream_readers_buffer_holds_just_what_is_unread():
    async def unread():
        reader = asyncio.StreamReader()
        reader.feed_data(b"220 go\r\n250 injected\r\n")
        await reader.readline()
        return bytes(reader._buffer)

    assert asyncio.run(unread()) == b"250 injected\r\n"
