"""Numerical building blocks: array back ends, threads, distances and matrix factors."""
