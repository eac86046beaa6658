"""The ledger, which is the source of truth, and the snapshots, which cache its replay."""
