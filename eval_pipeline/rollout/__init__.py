"""The five stages between a candidate and customers, and their ledger."""
