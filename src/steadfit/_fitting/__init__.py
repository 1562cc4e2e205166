"""Fitting one output: the order in which the tuner, the solvers and the inference are called."""
