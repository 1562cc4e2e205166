"""Benchmarks beside the peers. Run one as `python -m benchmarks.NAME`; see docs/benchmarks.md."""
