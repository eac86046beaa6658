"""What became of recent mail: its rows for the review page, and its counts."""
