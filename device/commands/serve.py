"""`device serve` and `device token`."""

import logging
import os
import signal
import socket
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.addresses import http_url
from device.commands.options import config_option, state_option
from models.errors import ElmcamError

if TYPE_CHECKING:
    from device.appliance import Appliance


@click.command()
@state_option
@click.option("--http", metavar="HOST:PORT", help="Where to listen.  [default: 127.0.0.1:8080]")
@click.option("--mqtt", metavar="URL|private", help="mqtt://HOST:PORT, or a broker of its own.")
@click.option("--name", metavar="DEVICE", help="Its name in topics.  [default: the host's]")
@config_option
def serve(config: Path | None, **flags: object) -> None:
    """Run the service until it is stopped."""
    stop = stop_on_signals()
    logging.basicConfig(level=logging.INFO, format="%(levelname)s: %(message)s")
    # Requests that queue for a thread are no fault.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    # With huge pages, the unused triangle of each task's inverse would take memory too.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")

    from device.appliance import Appliance
    from device.settings import load
    from device.systemd import Notifier
    from service.memory import keep_large_blocks_apart

    keep_large_blocks_apart()
    notifier = Notifier()
    with closing(Appliance(load(config, **flags))) as appliance:
        appliance.health.watch_threads()
        # The output may go to a file on a full disk.
        with suppress(OSError):
            click.echo(addresses(appliance))
        # As a periodic job, so that the watchdog also notices when those are stuck.
        appliance.periodic_jobs.append(
            lambda: notifier.report_health(appliance.health, appliance.remarks())
        )
        notifier.ready()
        appliance.run(stop)
        notifier.stopping()


@click.command()
@state_option
@click.option("--qr", is_flag=True, help="Show the address that signs in, and its QR code.")
@config_option
def token(config: Path | None, state: Path | None, qr: bool) -> None:
    """Show the token that the service asks for."""
    from device.settings import load
    from device.sign_in import sign_in_code
    from device.tokens import known_token

    settings = load(config, state=state)
    if not (found := known_token(settings)):
        raise ElmcamError(
            f"No token is set, and {settings.state} has none that you can read. "
            "The service makes one when it first listens beyond loopback. "
            "If it was installed for another user, use sudo."
        )
    click.echo(sign_in_code(settings.http_address, found) if qr else found)


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        # From another thread, since the handler may have interrupted the event's own lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def addresses(appliance: "Appliance") -> str:
    host = appliance.settings.http_address[0]
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    http = http_url(host, appliance.port)
    if appliance.token:
        http += "  (needs the token; `device token` shows it)"
    mqtt = "off. Turn it on with --mqtt private, or --mqtt mqtt://HOST:PORT."
    if appliance.mqtt:
        mqtt = f"{appliance.broker}  (topics under {appliance.mqtt.root}/)"
        if appliance.broker and appliance.settings.mqtt == "private":
            topic = f"{appliance.mqtt.root}/tasks/garage/teach/open"
            mqtt += f"\n  Try    mosquitto_pub -p {appliance.broker.port} -t {topic} -f open.jpg"
    return (
        f"elmcam is ready.\n  HTTP   {http}\n  MQTT   {mqtt}\n  State  {appliance.settings.state}"
    )
