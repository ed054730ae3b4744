"""Mosquittos on loopback that can be killed, and a link between two that can be cut."""

import os
import select
import shutil
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

from measure.run import wait_until
from measure.service import free_port

# As in docs/pools.md.
BRIDGE = (
    "connection pools",
    "address 127.0.0.1:{port}",
    "topic elmcam/+/pools/# both 1",
    "topic elmcam/+/status both 1",
    "topic elmcam/+/about both 1",
    "restart_timeout 1",
)


class Broker:
    """With Mosquitto's default limits, and with Nagle's algorithm, as a user's is."""

    def __init__(self, folder: Path, *settings: str) -> None:
        folder.mkdir()
        self.folder, self.port = folder, free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        lines = f"listener {self.port} 127.0.0.1", "allow_anonymous true", "user root"
        (folder / "config").write_text("\n".join([*lines, "log_dest none", *settings, ""]))

    def start(self) -> Self:
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin") or "mosquitto"
        self.process = subprocess.Popen(
            [program, "-c", "config"], cwd=self.folder, stderr=subprocess.DEVNULL
        )
        wait_until(self._listens, "Mosquitto's start")
        return self

    def stop(self) -> None:
        """With `persistence`, it saves what it holds."""
        self.process.terminate()
        self.process.wait()

    def kill(self, *, wipe: bool = False) -> None:
        """It comes back with what it last saved, or with nothing."""
        self.process.kill()
        self.process.wait()
        if wipe:
            (self.folder / "mosquitto.db").unlink(missing_ok=True)

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()


class Relay:
    """Passes connections on to a port, unless it is `cut`."""

    def __init__(self, target: int) -> None:
        self.cut = False
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self.cut = True
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                threading.Thread(target=self._carry, args=[near], daemon=True).start()

    def _carry(self, near: socket.socket) -> None:
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._target)) as far:
            while not self.cut:
                for end in select.select([near, far], [], [], 0.1)[0]:
                    if not (data := end.recv(2**16)):
                        return
                    (far if end is near else near).sendall(data)
