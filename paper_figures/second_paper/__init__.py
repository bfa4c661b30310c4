"""The results of Shai et al. on factored processes."""
