"""One module an area. Each has `run()`, which yields the `Comparison` rows of that area."""
