"""The trust ledger, and the audit of every receipt."""
