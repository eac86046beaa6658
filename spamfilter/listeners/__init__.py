"""The milter, spamd, and the hand-off from `check`. service.py gives the error policy."""
