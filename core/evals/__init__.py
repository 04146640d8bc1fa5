"""Eval cases that measure a model, and replay and export of real missions."""
