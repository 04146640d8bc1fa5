"""Other programs: they ask for approvals, and approvals set them off."""
