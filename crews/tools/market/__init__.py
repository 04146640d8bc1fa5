"""Prices, simulated trades and their journal."""
