"""The fused-lasso problem and its solvers, on arrays only."""
