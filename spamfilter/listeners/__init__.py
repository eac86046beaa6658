"""The doors for passing mail: the proxy, the milter, spamd, Sieve and the hand-off from `check`.

service.py has what they share, and gives their error policy.
"""
