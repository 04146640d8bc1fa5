"""What people write: storing it, and working out what it asks for."""
