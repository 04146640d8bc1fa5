"""What core and the chat adapters say to each other."""
