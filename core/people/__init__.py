"""Who someone is, what they may do, and how they get in."""
