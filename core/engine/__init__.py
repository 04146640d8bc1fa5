"""Runs a mission: its steps, its tool calls, the hand-over and the dispatch of its effects."""
