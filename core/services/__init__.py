"""What other programs and operators ask for, through any door."""
