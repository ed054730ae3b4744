"""`device serve` in a new process that has its imports done, which are most of a start's time."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from rig.serving import Served


class Forked(Served):
    """A parent that has only imported the service forks it anew for each `launch`."""

    def __enter__(self) -> Self:
        with (self.folder / "log").open("a") as log:
            self._parent = subprocess.Popen(
                [sys.executable, "-m", __name__],
                cwd=Path(__file__).parents[1],
                env=self.environment | {"OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
            )
        return self.start()

    def launch(self) -> None:
        assert self._parent.stdin
        assert self._parent.stdout
        self._parent.stdin.write(b"\n")
        self.service = psutil.Process(int(self._parent.stdout.readline()))

    def start(self) -> Self:
        self.launch()
        while self.service.is_running():
            with suppress(ConnectionError):
                if self.call("GET", "/healthz")["mqtt"]:
                    return self
            time.sleep(0.05)
        raise SystemExit((self.folder / "log").read_text())

    def kill(self) -> None:
        self.service.kill()
        self.service.wait()

    def stop(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self.kill()
        self._parent.communicate()


def _fork_at_each_line() -> None:
    import device.appliance
    import device.cli

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for _ in sys.stdin:
        if pid := os.fork():
            print(pid, flush=True)
        else:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.dup2(2, 1)
            sys.argv = ["device", "serve"]
            device.cli.main()


if __name__ == "__main__":
    _fork_at_each_line()
