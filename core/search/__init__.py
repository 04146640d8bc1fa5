"""Finding past requests and results."""
