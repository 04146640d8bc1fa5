"""The work itself: built-in crews, their loader and their tools."""
