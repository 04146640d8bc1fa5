"""What crews keep in mind, once a person has approved it."""
