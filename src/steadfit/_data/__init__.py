"""Containers, the encoding of columns, and the ways to the rows."""
