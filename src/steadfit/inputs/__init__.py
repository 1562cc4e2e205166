"""Whatever users pass as X, y and weights, and results in the same kind of container."""
