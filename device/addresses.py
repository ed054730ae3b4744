"""Ports on loopback, and the service's addresses and paths."""

import socket

from service.names import checked_name


def free_port(port: int = 0) -> int:
    """This port of loopback, or by default any. 0 if it is taken."""
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        return 0


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def http_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def task_path(task: str) -> str:
    return f"/v1/tasks/{checked_name(task)}"


def watch_path(watch: str) -> str:
    return f"/v1/watches/{checked_name(watch, 'watch')}"
