"""Drawing only: each function takes a result and an optional axes."""
