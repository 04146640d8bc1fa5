"""Tool calls: the gate, the call itself, and what a tool may reach."""
