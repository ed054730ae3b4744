"""The routines of BLAS and LAPACK that numpy does not offer, called without the interpreter lock.

numpy's wheels for Linux carry an OpenBLAS that has them all. Importing scipy's as well would take
a second set of buffers and threads, so that serves only where numpy was built in another way.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib import import_module

import numpy as np

from models.arrays import Floats
from models.errors import ModelError

# A function, and the type of its integers.
Routine = tuple[Callable[..., None], str]


def _of_numpy(name: str) -> Routine:
    # A library's symbols include those of the libraries that it links to.
    library = ctypes.CDLL(import_module("numpy.linalg._umath_linalg").__file__)
    return ctypes.CFUNCTYPE(None)((f"scipy_{name}_64_", library)), "int64"


def _of_scipy(name: str) -> Routine:
    """From the table that scipy keeps for Cython, since its Python wrappers hold the lock."""
    from scipy.linalg import cython_blas, cython_lapack

    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.CFUNCTYPE(None)(pointer_of(capsule, name_of(capsule))), "intc"


@cache
def _routine(name: str) -> Routine:
    try:
        return _of_numpy(name)
    except (ImportError, OSError, AttributeError):
        return _of_scipy(name)


_routine("dpotrf")  # A limit on BLAS's threads holds only for the libraries loaded by then.


def call(name: str, *arguments: str | int | float | np.ndarray) -> None:
    """Run a routine in place, with its Fortran arguments. Arrays must be contiguous."""
    function, integer = _routine(name)
    scalars = {str: "S1", int: integer, float: {"s": "float32", "d": "float64"}[name[0]]}
    arrays = [a if isinstance(a, np.ndarray) else np.array(a, scalars[type(a)]) for a in arguments]
    function(*(ctypes.c_void_p(array.ctypes.data) for array in arrays))


def factorise(name: str, *arguments: str | int | Floats) -> None:
    """Run a Cholesky routine, and check the status that is its last argument."""
    status = np.zeros((), _routine(name)[1])
    call(name, *arguments, status)
    if status:
        raise ModelError("The least-squares problem is singular to rounding. Raise `ridge`.")


def invert(matrix: Floats) -> None:
    """Invert a positive definite float64 matrix in place, in Fortran's lower triangle."""
    size = len(matrix)
    factorise("dpotrf", "L", size, matrix, size)
    factorise("dpotri", "L", size, matrix, size)
