"""Tools that a hosted or local model performs: seeing, drawing and speaking."""
