"""The ledger, which is the truth, and the snapshots, which are a cache of replaying it."""
