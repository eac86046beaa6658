"""Replaying labelled mail through the filter, and measuring how it did."""
