"""What crews can draw on: past work, memories and skills."""
