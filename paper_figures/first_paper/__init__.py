"""A figure for each of the 14 in The Rank-One Corner, and for two results that it gives in words."""
