"""Signed receipts and their bundles."""
