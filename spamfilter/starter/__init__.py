"""The starter, which is what is known of mail before any lesson: its files and their fitting."""
