"""The evidence: claims checked against training runs, and benchmarks."""
