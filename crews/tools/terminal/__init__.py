"""`terminal_exec` and its sandboxes."""
