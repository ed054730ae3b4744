"""scipy's BLAS and LAPACK, called without the interpreter lock.

scipy's Python wrappers hold the lock, so one long factorisation would stall every prediction.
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
