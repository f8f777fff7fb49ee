"""What is computed from a fitted network."""
