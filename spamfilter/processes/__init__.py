"""Child processes, threads and other programs: starting them, watching them, and their log."""
