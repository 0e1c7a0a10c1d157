"""What a capture remembers: the stored model, its changes, and the ledger."""
