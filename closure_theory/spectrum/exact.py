"""The closure rank without rounding, for rational or symbolic matrices."""

import math
from typing import Any

import numpy as np

from closure_theory.spectrum.single import as_horizon

_MOST_STATES = 64


def exact_rank(A: Any, C: Any, H: float = math.inf, Q: Any = None) -> int:
    """The rank of [CA; …; CA^H] on the states that the noise reaches, in exact arithmetic.

    Entries may be integers, fractions, sympy expressions or floats; a float is read as the decimal that it prints
    as, so 0.1 is 1/10. With symbols the rank is the generic one. A need not be stable.

    Args:
        A: the transition matrix.
        C: the query.
        H: the horizon.
        Q: the noise's covariance, or any matrix whose columns span its range. By default the identity.
    """
    import sympy
    from sympy.polys.matrices import DomainMatrix

    horizon = as_horizon(H)
    transition, query = _exact(A, "A"), _exact(C, "C")
    size = transition.rows
    noise = sympy.eye(size) if Q is None else _exact(Q, "Q")
    if not transition.cols == query.cols == noise.rows == size:
        shapes = f"{transition.shape}, {query.shape} and {noise.shape}"
        raise ValueError(f"A, C and Q must have shapes (n, n), (any, n) and (n, any), found {shapes}")
    # One field for all three, in which relations such as √2² = 2 hold.
    joint = sympy.Matrix.vstack(transition, query, noise.T)
    joint = DomainMatrix.from_Matrix(joint.applyfunc(_rational_in_half_angles), extension=True).to_field().to_dense()
    step, outputs, inputs = joint[:size, :], joint[size : size + query.rows, :], joint[size + query.rows :, :]
    seen, reached = _krylov_rows(outputs * step, step, min(horizon, size)), _krylov_rows(inputs, step.transpose(), size)
    return int((seen * reached.transpose()).rank())


def _krylov_rows(rows: Any, step: Any, terms: float) -> Any:
    """A basis of the span of rows, rows · step, … up to `terms` terms."""
    basis, newest, size = rows[:0, :], rows, step.shape[0]
    for done in range(1, int(terms) + 1):
        basis, newest = basis.vstack(newest), newest * step
        # Elimination is the costly part, so it runs only at powers of two and at the end, and keeps rows unreduced.
        if done == terms or done.bit_count() == 1:
            basis = basis.extract(list(basis.transpose().rref()[1]), list(range(size)))
            if basis.shape[0] == size:
                return step.eye(size, step.domain).to_dense()
    return basis


def _rational_in_half_angles(entry: Any) -> Any:
    """Sines and cosines of a symbolic angle through tan(θ/2), so that sin² + cos² = 1 needs no simplification."""
    import sympy

    if not entry.free_symbols:
        return entry
    return sympy.expand_trig(entry).replace(
        lambda part: isinstance(part, sympy.sin | sympy.cos) and part.free_symbols, lambda part: part.rewrite(sympy.tan)
    )


def _exact(matrix: Any, name: str) -> Any:
    import sympy

    if max(np.shape(matrix), default=1) > _MOST_STATES:
        raise ValueError(f"exact_rank takes at most {_MOST_STATES} rows and columns; {name} has {np.shape(matrix)}")
    entries = np.array(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=object, ndmin=2)
    try:
        # strict: text is never parsed, since parsing executes it.
        exact = sympy.Matrix([[sympy.sympify(entry, strict=True) for entry in row] for row in entries])
    except sympy.SympifyError as error:
        raise TypeError(f"{name} must hold numbers or sympy expressions, found {error.expr!r}") from None
    if exact.has(sympy.nan, sympy.oo, -sympy.oo):
        raise ValueError(f"{name} must be finite")
    return exact.xreplace({number: sympy.Rational(repr(float(number))) for number in exact.atoms(sympy.Float)})
