"""Notes that later missions are given, once a person has approved them."""
