"""Runs missions away from the real record: from what they recorded, or with made-up tools."""
