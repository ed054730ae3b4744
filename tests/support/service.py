"""The whole service on loopback: in the test's own process, or as a real `device serve`."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import requests
from platformdirs import user_cache_path

from tests.support.ports import unused_port
from tests.support.waiting import wait_until

DEVICE = str(Path(sys.executable).with_name("device"))
NAME = "cam"
ROOT = f"elmcam/{NAME}"
# Quick to extract and to fit, and it needs no weights.
SMALL = {"features": "edges", "hidden": 128}


def environment(folder, **settings):
    """For a `device` that must see none of this user's settings. Keywords become ELMCAM_*."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("ELMCAM_")}
    (empty := folder / "no-settings.toml").touch()
    given = {"config": empty, "state": folder / "state", "cache": user_cache_path("elmcam")}
    return kept | {f"ELMCAM_{key.upper()}": str(value) for key, value in (given | settings).items()}


class Caller:
    """What an HTTP client does. `start` and `stop` keep the state folder and the port."""

    def __init__(self, folder, settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.state, self.port = folder, folder / "state", unused_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {"state": self.state, "http": f"127.0.0.1:{self.port}", "name": NAME}
        self.settings |= settings
        token = settings.get("token")
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def request(self, method, path, *, headers=None, **options):
        headers = self.headers | (headers or {})
        return requests.request(method, self.url + path, headers=headers, timeout=120, **options)

    def call(self, method, path, **options):
        """The JSON of a reply that must be a success."""
        response = self.request(method, path, **options)
        assert response.status_code == 200, response.text
        return response.json()

    def refusal(self, method, path, **options):
        """The status and the error's code, of a request that must be refused."""
        response = self.request(method, path, **options)
        return response.status_code, response.json()["error"]["code"]

    def create(self, task, recipe=SMALL, lessons=()):
        self.call("PUT", f"/v1/tasks/{task}", json={"recipe": recipe})
        for example_id, label, picture in lessons:
            self.teach(task, picture, label, id=example_id)
        return self.settled(task)

    def teach(self, task, picture, label, **fields):
        fields["label"] = label
        return self.call("POST", f"/v1/tasks/{task}/examples", data=picture, params=fields)

    def predict(self, task, picture, **fields):
        return self.call("POST", f"/v1/tasks/{task}/predict", data=picture, params=fields)

    def task(self, task):
        return self.call("GET", f"/v1/tasks/{task}")

    def settled(self, task):
        """The task's status, once no refit is due."""
        wait_until(lambda: self.task(task)["model"]["state"] != "refitting", 120)
        return self.task(task)

    def examples(self, task, **filters):
        page = self.call("GET", f"/v1/tasks/{task}/examples", params={"limit": 1000} | filters)
        found = page["examples"]
        while page["next"]:
            page = self.call("GET", page["next"])
            found += page["examples"]
        return found

    def device(self, *arguments, **options):
        """Run a client command against this service."""
        token = {"token": self.settings["token"]} if "token" in self.settings else {}
        env = environment(self.folder, url=self.url, **token)
        command = [DEVICE, *map(str, arguments)]
        return subprocess.run(command, env=env, capture_output=True, text=True, **options)

    def serves(self):
        try:
            health = self.request("GET", "/healthz").json()
        except requests.ConnectionError:
            return False
        return health["mqtt"] or not self.settings.get("mqtt")

    def restart(self):
        self.stop()
        return self.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Service(Caller):
    """An `Appliance` in this process, which starts at once. Keywords are its settings."""

    def __init__(self, folder, *, parts=None, **settings):
        super().__init__(folder, {"cache": user_cache_path("elmcam"), "threads": 1} | settings)
        self.parts = parts or {}
        self.appliance = None

    def start(self, *, wait=True):
        from device.appliance import Appliance
        from device.settings import Settings

        self.appliance = Appliance(Settings(**self.settings), **self.parts)
        self._stop = threading.Event()
        self._periodic = threading.Thread(target=self.appliance.run, args=[self._stop], daemon=True)
        self._periodic.start()
        if wait:
            wait_until(self.serves)
        return self

    def stop(self):
        if self.appliance:
            self._stop.set()
            self._periodic.join()
            self.appliance.close()
            self.appliance = None


class ServiceProcess(Caller):
    """The real command. Keywords become ELMCAM_* variables, and `prefix` goes before it."""

    def __init__(self, folder, *, prefix=(), **settings):
        super().__init__(folder, {"threads": 1} | settings)
        self.prefix = prefix
        self.process = None

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self, *, wait=True):
        env = environment(self.folder, **self.settings)
        with (self.folder / "log").open("a") as log:
            command = [*self.prefix, DEVICE, "serve"]
            self.process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        if wait:
            wait_until(lambda: self.process.poll() is not None or self.serves(), 120)
            assert self.process.poll() is None, self.log
        return self

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        if self.process:
            self.process.terminate()
            return self.process.wait(30)
        return None

    def kill(self):
        self.process.kill()
        self.process.wait(30)
