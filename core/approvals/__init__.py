"""Approvals: exact content, who may decide on it, and what they decided."""
