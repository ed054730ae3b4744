"""Gets one network's graphs into the cache, in the background, and keeps trying until they are."""

import logging
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Literal

from service.features.files import WEIGHTS_FILE, NetworkFiles

RETRY_SECONDS = 300.0
_BUILD_SECONDS = 3600.0

_log = logging.getLogger(__name__)

State = Literal["idle", "checking", "building", "failed", "ready", "closed"]


class GraphFetcher:
    """Goes from idle through checking and building to ready. Retries happen while it is failed."""

    def __init__(self, files: NetworkFiles, *, download: bool) -> None:
        self._files = files
        self._download = download
        self._changed = threading.Condition()
        self._state: State = "idle"
        self._fault = ""
        self._child: subprocess.Popen[str] | None = None

    def start(self) -> None:
        """Begin, unless that has happened already."""
        with self._changed:
            if self._state == "idle":
                self._state = "checking"
                name = f"fetch-{self._files.network.name}"
                threading.Thread(target=self._work, name=name, daemon=True).start()

    def ready(self, wait: float = 0) -> bool:
        """Whether the graphs are there, after up to `wait` seconds of a first attempt."""
        if self._state not in ("ready", "failed"):
            with self._changed:
                self.start()
                # Always see the brief check out, or a restart would find its own graphs missing.
                self._changed.wait_for(lambda: self._state != "checking")
                self._changed.wait_for(lambda: self._state != "building", wait)
        return self._state == "ready"

    @property
    def has_failed(self) -> bool:
        return self._state == "failed"

    def restart(self) -> None:
        """Begin again, because a graph has been lost or damaged since it was checked."""
        with self._changed:
            if self._state == "ready":
                self._state = "idle"
                self.start()

    def note(self) -> str:
        """Why the graphs are missing, and what to do about it."""
        name, weights = self._files.network.name, self._files.network.weights
        if self._state == "closed":
            return f"{name} is closed, as the service is stopping."
        if self._state != "failed":
            return f"{name} is being fetched and prepared, which happens once. Try again shortly."
        url = f"https://huggingface.co/{weights.repository}/resolve/{weights.revision}"
        return (
            f"{name} is not available: {self._fault}. To supply it by hand, save "
            f"{url}/{WEIGHTS_FILE} as {self._files.weights_paths[0]}. "
            f"The next try is within {RETRY_SECONDS / 60:g} minutes."
        )

    def close(self) -> None:
        """Stop trying, and end the child process if there is one."""
        with self._changed:
            self._enter("closed")
            child = self._child
        if child:
            child.kill()
            with suppress(subprocess.TimeoutExpired):
                child.wait(2)

    def _enter(self, state: State) -> None:
        with self._changed:
            if self._state != "closed":
                self._state = state
                self._changed.notify_all()

    def _work(self) -> None:
        while fault := self._attempt():
            known, self._fault = self._fault, fault
            self._enter("failed")
            if fault != known and self._state == "failed":
                _log.warning("%s", self.note())
            with self._changed:
                if self._changed.wait_for(lambda: self._state == "closed", RETRY_SECONDS):
                    return
        self._fault = ""
        self._enter("ready")

    def _attempt(self) -> str | None:
        """Try once, and return what went wrong."""
        try:
            if self._files.has_graphs():
                return None
            if not self._download and not any(path.exists() for path in self._files.weights_paths):
                return "its weights are not on this device, and downloads are off"
            if self._state == "checking":
                self._enter("building")
            return self._build()
        except Exception as error:  # Whatever it is, callers wait for this thread's answer.
            return str(error) or type(error).__name__

    def _build(self) -> str | None:
        files = self._files
        # -P: a folder named "models" in the working directory must not shadow ours.
        command = [sys.executable, "-P", "-m", "service.features.build", files.network.name]
        command.append(f"--cache={files.cache}")
        command += [f"--weights={files.weights}"] if files.weights else []
        command += ["--download"] if self._download else []
        with self._changed:
            if self._state == "closed":
                return "the service is stopping"
            self._child = child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                errors="replace",
            )
        with child:
            try:
                stderr = child.communicate(timeout=_BUILD_SECONDS)[1]
            except subprocess.TimeoutExpired:
                child.kill()
                return "fetching it took over an hour"
        if child.returncode < 0:
            return f"its build was ended by signal {-child.returncode}, perhaps for lack of memory"
        if child.returncode > 0:
            return stderr.strip().rpartition("\n")[2] or "its build failed"
        return None
