"""Where events and jobs enter core."""
