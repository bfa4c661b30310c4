"""The closure rank without rounding, for rational or symbolic matrices."""

import math
from typing import Any

import numpy as np

from closure_theory.spectrum.single import as_horizon

_MOST_STATES = 64


def exact_rank(A: Any, C: Any, H: float = math.inf, Q: Any = None) -> int:
    """The rank of [CA; …; CA^H] on the states that the noise reaches, in exact arithmetic.

    Entries may be integers, fractions, sympy expressions or floats; a float is read as the decimal that it prints
    as, so 0.1 is 1/10. With symbols the rank is the generic one. Algebraic, trigonometric and
    hyperbolic identities are honoured; other functions count as independent symbols. A need not be stable.

    Args:
        A: the transition matrix.
        C: the query.
        H: the horizon.
        Q: the noise's covariance, or any matrix whose columns span its range; a number or a vector is a diagonal.
    """
    import sympy
    from sympy.polys.matrices import DomainMatrix

    horizon = as_horizon(H)
    transition, query = _exact(A, "A"), _exact(C, "C")
    size = transition.rows
    noise = _exact(1 if Q is None else Q, "Q")
    if len(np.shape(Q)) < 2:
        noise = sympy.diag(*(list(noise) * size if len(noise) == 1 else noise))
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
    """Sines and cosines through tan(θ/2), and likewise hyperbolic ones, so that sin² + cos² = 1 is plain algebra."""
    import sympy

    if entry.is_Rational:
        return entry
    entry = sympy.expand_trig(entry)
    for pair, half in (((sympy.sin, sympy.cos), sympy.tan), ((sympy.sinh, sympy.cosh), sympy.tanh)):
        entry = entry.xreplace({part: part.rewrite(half) for part in entry.atoms(*pair) if not part.is_algebraic})
    return entry


def _exact(matrix: Any, name: str) -> Any:
    import sympy

    if max(np.shape(matrix), default=1) > _MOST_STATES:
        raise ValueError(f"exact_rank takes at most {_MOST_STATES} rows and columns; {name} has {np.shape(matrix)}")
    matrix = matrix.toarray() if hasattr(matrix, "toarray") else matrix
    if isinstance(matrix, np.ndarray) and matrix.dtype.kind in "bf":
        # Through text, so that a float32 0.1 is 0.1 too.
        matrix = (matrix * 1).astype(str).astype(float)
    entries = np.array(matrix, dtype=object, ndmin=2)
    try:
        # strict: text is never parsed, since parsing executes it.
        exact = sympy.Matrix([[sympy.sympify(entry, strict=True) for entry in row] for row in entries])
    except sympy.SympifyError as error:
        raise TypeError(f"{name} must hold numbers or sympy expressions, found {error.expr!r}") from None
    if exact.has(sympy.nan, sympy.oo, -sympy.oo):
        raise ValueError(f"{name} must be finite")
    return exact.xreplace({number: sympy.Rational(repr(float(number))) for number in exact.atoms(sympy.Float)})
