"""Bytes to text and back. Nothing here does I/O, and no parse is ever written back."""
