"""Everything that we post: stored first, then sent in order and at each platform's pace."""
