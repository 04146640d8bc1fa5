"""The process and its operator doors."""
