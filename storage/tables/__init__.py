"""The row types, a module for each subject. A column named for content holds a blob's hash."""
