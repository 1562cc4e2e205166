"""The ways to the training rows. Solvers only ever apply a function to each block and sum."""
