"""A child process that runs machine code which this processor may lack the instructions for."""

import os
import sys


def blas() -> str:
    import numpy as np
    from threadpoolctl import threadpool_info

    from models import lapack

    rows = np.random.RandomState(0).standard_normal((512, 256)).astype(np.float32)
    # einsum does not go through BLAS, so it is a second opinion.
    expected = np.einsum("ki,kj->ij", rows, rows, dtype=np.float64)
    gram = rows.T @ rows
    lapack.factorise("spotrf", "U", len(gram), gram, len(gram))
    factor = np.tril(gram)
    if not np.allclose(factor @ factor.T.copy(), expected, atol=0.05):
        sys.exit("its results are wrong")
    found = [library for library in threadpool_info() if library["user_api"] == "blas"]
    if not found and sys.platform == "linux":
        sys.exit("numpy has no optimised BLAS")
    names = (
        f"{each['internal_api']} for {each.get('architecture', 'this')} cores" for each in found
    )
    return " and ".join(dict.fromkeys(names)) or "The system's BLAS"


def runtime() -> str:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.SessionOptions()
    return f"onnxruntime {onnxruntime.__version__}"


if __name__ == "__main__":
    print({"blas": blas, "runtime": runtime}[sys.argv[1]]())
