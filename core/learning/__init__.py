"""Proposes memories and skills. Each is kept only once a person has approved it."""
