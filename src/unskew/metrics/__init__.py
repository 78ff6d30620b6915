"""Measures and benchmarks, one file each."""
