"""Backups of the home folder and its database: making one, restoring one, and upgrading."""
