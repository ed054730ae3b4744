"""A Mosquitto of the service's own, so that MQTT works with nothing to configure."""

import fcntl
import logging
import os
import shutil
import subprocess
import threading
import time
from collections import deque
from pathlib import Path
from typing import IO

from device.addresses import free_port, listens
from models.errors import ElmcamError
from service.mqtt.client.broker import Broker

log = logging.getLogger(__name__)

HOST = "127.0.0.1"
TIMEOUT = 20.0

# Mosquitto runs in its folder, so no path needs quoting. `user root` only stops it from changing
# user, which would cost it the folder and the signal at our death. It rewrites its whole
# database at every save, hence the long interval; it also saves when it stops.
CONFIGURATION = """\
# Written at every start; edits are lost.
listener {port} {host}
allow_anonymous true
user root
persistence true
persistence_file mosquitto.db
autosave_interval 3600
set_tcp_nodelay true
max_packet_size 50331648
max_queued_messages 100000
max_queued_bytes 268435456
log_dest stderr
log_timestamp false
log_type error
log_type warning
log_type notice
connection_messages false
"""


class PrivateBroker:
    """Runs Mosquitto on loopback, starts it again if it dies, and takes it along when we do."""

    def __init__(self, folder: Path, preferred_port: int = 1883) -> None:
        self._folder = folder
        self._preferred_port = preferred_port
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None
        self._process: subprocess.Popen[str] | None = None
        self._last_lines: deque[str] = deque(maxlen=3)

    def start(self) -> Broker:
        """Return the broker's address once it listens."""
        command = mosquitto_command()
        try:
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            claim = self._claim_folder()
            port = self._choose_port()
            _write(self._folder / "mosquitto.conf", CONFIGURATION.format(port=port, host=HOST))
        except OSError as error:
            raise ElmcamError(
                f"Cannot set up the private broker in {self._folder} ({error.strerror}); "
                "check the folder's owner and the free space."
            ) from None
        self._closing.clear()
        self._thread = threading.Thread(
            target=self._supervise, args=(command, claim), name="private-broker", daemon=True
        )
        self._thread.start()
        deadline = time.monotonic() + TIMEOUT
        while not listens(port):
            if time.monotonic() > deadline:
                self.close()
                raise ElmcamError(
                    f"Mosquitto did not start ({' '.join(self._last_lines) or 'it said nothing'}); "
                    "fix that, or name another broker with --mqtt."
                )
            time.sleep(0.02)
        return Broker(HOST, port)

    def close(self) -> None:
        """Stop Mosquitto, giving it time to save its queue."""
        with self._lock:
            self._closing.set()
            process, thread = self._process, self._thread
        if process:
            process.terminate()
            try:
                process.wait(TIMEOUT)
            except subprocess.TimeoutExpired:
                process.kill()
        if thread:
            thread.join(5)

    def _claim_folder(self) -> IO[bytes]:
        """Mosquitto inherits this lock, so we wait here for a last run's that is still saving."""
        claim = (self._folder / "lock").open("ab")
        deadline = time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            try:
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.05)
            else:
                return claim
        claim.close()
        raise ElmcamError(f"Another Mosquitto is using {self._folder}; stop it first.")

    def _choose_port(self) -> int:
        if port := free_port(self._preferred_port):
            return port
        memo = self._folder / "port"
        try:
            port = free_port(int(memo.read_text()))
        except (FileNotFoundError, ValueError, OverflowError):
            port = 0
        port = port or free_port()
        if not port:
            raise ElmcamError("No port on loopback is free for the private broker; free one.")
        _write(memo, f"{port}\n")
        return port

    def _supervise(self, command: list[str], claim: IO[bytes]) -> None:
        # The signal at a parent's death follows the thread that forked, so this one must.
        pause = 0.1
        with claim:
            while True:
                began = time.monotonic()
                with self._lock:
                    if self._closing.is_set():
                        return
                    self._process = process = subprocess.Popen(
                        command,
                        cwd=self._folder,
                        stdin=subprocess.DEVNULL,
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.PIPE,
                        errors="replace",
                        pass_fds=[claim.fileno()],
                        start_new_session=True,  # Ctrl-C must leave it up for our last messages
                    )
                self._relay_log(process)
                if self._closing.is_set():
                    return
                log.warning("Mosquitto ended with status %s; starting it again.", process.poll())
                if time.monotonic() - began < TIMEOUT:
                    self._set_aside_if_damaged(process.returncode)
                    pause = min(2 * pause, 5)
                else:
                    pause = 0.1
                self._closing.wait(pause)

    def _relay_log(self, process: "subprocess.Popen[str]") -> None:
        self._last_lines.clear()
        with process:
            for line in process.stderr or ():
                if "as root" not in line:
                    self._last_lines.append(line.strip())
                    log.warning("Mosquitto: %s", line.strip())

    def _set_aside_if_damaged(self, status: int) -> None:
        """After a power cut Mosquitto may refuse its own database, and would never start again."""
        database = self._folder / "mosquitto.db"
        if status and "open database" in " ".join(self._last_lines) and database.exists():
            database.replace(database.with_suffix(".damaged"))
            log.warning("Set aside the broker's damaged queue; resend what has no receipt.")


def mosquitto_command() -> list[str]:
    # Debian keeps it in a folder that is not on an ordinary user's path.
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
    mosquitto = shutil.which("mosquitto", path=path)
    if mosquitto is None:
        raise ElmcamError(
            "Mosquitto is not installed; run `sudo apt install mosquitto`, "
            "or name another broker with --mqtt."
        )
    command = [mosquitto, "-c", "mosquitto.conf"]
    # util-linux's setpriv has the kernel send SIGTERM when we die, even by `kill -9`.
    setpriv = shutil.which("setpriv")
    return [setpriv, "--pdeathsig", "TERM", *command] if setpriv else command


def _write(path: Path, text: str) -> None:
    """Write only a change, so that a full disk does not keep the broker from starting."""
    if not path.exists() or path.read_bytes() != text.encode():
        path.write_text(text)
