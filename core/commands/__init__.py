"""The commands that people type in a chat."""
