"""Reading and stamping messages. Nothing here does I/O, or writes a parsed message back out."""
