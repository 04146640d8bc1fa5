"""Cases that measure a model, and real missions as material for more."""
