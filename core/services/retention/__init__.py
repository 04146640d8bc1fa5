"""Erasing content on request or by age, and clearing out rows that have done their work."""
