"""The three things that `init` sets up, and the files that it writes."""
