"""What a program may do with a token: ask for work, follow it, and decide."""
