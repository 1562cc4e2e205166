"""The theory of kernel Cauchy ridge regression, measured on steadfit. See docs/theory.md."""
