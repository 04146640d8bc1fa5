"""Errors, ids, encodings, masking and the audit log. Nothing here knows of a mission."""
