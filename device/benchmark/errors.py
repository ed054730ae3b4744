"""The benchmark's errors."""

from models.errors import ElmcamError

INSTALL_EXTRA = "install the `benchmark` extra, as `make install` does"


class BenchmarkError(ElmcamError):
    """The benchmark cannot go on. Runs that it has finished are safe."""


class DamagedFileError(BenchmarkError):
    def __init__(self, path: object, fault: object) -> None:
        super().__init__(f"{path} is damaged ({fault}): replace it with a fresh copy.")
