"""The milter, spamd, and the hand-off from `check`. scanning/service.py gives the error policy."""
