"""Reading the files that people attach."""
