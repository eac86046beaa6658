"""The listeners, and the daemon that runs them.

The error policy of them all: trouble with scoring never stops mail, which goes on as Unsure; any
other trouble gets the protocol's "try again", and the cause goes to the log, not to the client.
"""
