"""Schedules: requests that run at set times."""
