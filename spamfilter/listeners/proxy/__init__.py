"""The SMTP and LMTP proxy: sessions, transactions and next hops."""
