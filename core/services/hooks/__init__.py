"""Decides the tool calls of coding agents, for `countersign hook`."""
