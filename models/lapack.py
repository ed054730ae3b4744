"""scipy's BLAS and LAPACK, called without the interpreter lock.

scipy's Python wrappers hold the lock, so one long factorisation would stall every prediction.
The routines come from the table that scipy keeps for Cython, so pyproject.toml caps its version.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

from models.arrays import Floats
from models.errors import ModelError

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@cache
def _routine(name: str) -> Callable[..., None]:
    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name]
    return ctypes.CFUNCTYPE(None)(_capsule_pointer(capsule, _capsule_name(capsule)))


def call(name: str, *arguments: str | int | float | np.ndarray) -> None:
    """Run a routine in place, with its Fortran arguments. Arrays must be contiguous."""
    scalars = {str: "S1", int: "intc", float: {"s": "float32", "d": "float64"}[name[0]]}
    arrays = [a if isinstance(a, np.ndarray) else np.array(a, scalars[type(a)]) for a in arguments]
    _routine(name)(*(ctypes.c_void_p(array.ctypes.data) for array in arrays))


def multiply(left: Floats, right: Floats, out: Floats | None = None) -> Floats:
    """`np.matmul` of matrices, in scipy's threads. `out` may be some columns of a wider array.

    numpy has threads of its own, which spin after each product. Taking turns with them halves
    the speed of a fit.
    """
    (count, inner), width = left.shape, right.shape[1]
    if out is None:
        out = np.empty((count, width), np.result_type(left, right))
    if min(count, inner, width) < 2 or len(right) != inner:
        return np.matmul(left, right, out=out)
    assert (out.shape, out.strides[1]) == ((count, width), out.itemsize)
    name = {4: "sgemm", 8: "dgemm"}[out.itemsize]
    # Fortran sees each of our arrays transposed, so it is asked for rightᵀ · leftᵀ.
    trans_a, a, lda = _operand(right.astype(out.dtype, copy=False))
    trans_b, b, ldb = _operand(left.astype(out.dtype, copy=False))
    ldc = out.strides[0] // out.itemsize
    call(name, trans_a, trans_b, width, count, inner, 1.0, a, lda, b, ldb, 0.0, out, ldc)
    return out


def _operand(matrix: Floats) -> tuple[str, Floats, int]:
    if matrix.flags.f_contiguous:
        return "T", matrix, len(matrix)
    return "N", np.ascontiguousarray(matrix), matrix.shape[1]


def factorise(name: str, *arguments: str | int | Floats) -> None:
    """Run a Cholesky routine, and check the status that is its last argument."""
    status = np.zeros((), np.intc)
    call(name, *arguments, status)
    if status:
        raise ModelError("The least-squares problem is singular to rounding. Raise `ridge`.")


def invert(matrix: Floats) -> None:
    """Invert a positive definite float64 matrix in place, in Fortran's lower triangle."""
    size = len(matrix)
    factorise("dpotrf", "L", size, matrix, size)
    factorise("dpotri", "L", size, matrix, size)
