"""What is stored about a request and its mission, and who may see it."""
