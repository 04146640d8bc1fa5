"""Queries that need more than conditions on one table."""
