"""What is stored about a request and its mission."""
