"""The proxy: sessions, transactions and next hops. service.py gives the error policy."""
