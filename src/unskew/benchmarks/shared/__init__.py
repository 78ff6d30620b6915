"""Ways of scoring that several benchmarks, or a long one, need."""
