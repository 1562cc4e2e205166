"""g(y) = Σ term(x) + scale(x) · noise, or y is a wrong value. Start reading at spec.py."""
