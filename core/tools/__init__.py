"""Tool calls: the contract, the gates and the record of each call."""
