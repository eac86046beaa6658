"""A message's life in a mailbox: the watcher learns from its moves, and the sorter files it."""
