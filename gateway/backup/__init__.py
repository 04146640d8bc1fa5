"""Backups of the home folder and its database: making one, and restoring one."""
