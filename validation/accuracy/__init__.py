"""How many digits the spectrum keeps on hard systems, against high-precision arithmetic and beside SLICOT."""
