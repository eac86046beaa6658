"""Building the shipped starter from public corpora. `make starter` runs it."""
