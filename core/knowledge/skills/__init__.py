"""Procedures in the SKILL.md format, which agents follow when a task calls for one."""
