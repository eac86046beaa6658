"""The proxy: sessions, transactions and next hops. scanning/service.py gives the error policy."""
