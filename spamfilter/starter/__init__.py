"""What is known of the world before any lesson: its files, and how they are fitted."""
