"""The rules, and the contracts that adapters and tools fulfil."""
