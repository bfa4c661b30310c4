"""The peer: SLICOT's balanced truncation, with the scaling that makes it most accurate."""

from closure_theory.numerics.checks import Array


def ab09ad(A: Array, B: Array, C: Array, continuous: bool = False) -> Array:
    import slycot

    # Asked for order 0 it returns no correct digits, and order 1 is its least work otherwise.
    return slycot.ab09ad("C" if continuous else "D", "B", "S", len(A), B.shape[1], len(C), A, B, C, nr=1)[-1]
