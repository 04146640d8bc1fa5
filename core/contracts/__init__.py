"""The values and protocols that core shares with adapters and tools, and the `AppContext`."""
