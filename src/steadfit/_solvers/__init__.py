"""A fixed problem in, a curve with a status out."""
