"""Scoring mail that is passing through, for every front end, and reporting what became of it."""
