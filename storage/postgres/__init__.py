"""PostgreSQL. Nothing here is imported unless COUNTERSIGN_DATABASE_URL is set."""
