"""`countersign setup`: from an empty home folder to a bot with a model and an admin."""
