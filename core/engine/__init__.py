"""Runs a mission: its steps, its tool calls, the hand-over and the effects."""
