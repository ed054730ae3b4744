"""`device doctor`."""

import logging
from dataclasses import asdict
from pathlib import Path

import click

from device.commands.options import config_option, json_option, state_option
from device.commands.output import print_json, shown

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red", "skipped": None}


@click.command()
@click.option("--url", help="The running service.  [default: http://127.0.0.1:8080]")
@click.option("--mqtt", metavar="URL|private", help="A broker to check, in place of the settings'.")
@state_option
@config_option
@json_option
@click.pass_context
def doctor(context: click.Context, /, config: Path | None, as_json: bool, **flags: object) -> None:
    """Check the camera, broker, weights and board, and say how to fix them.

    It changes nothing, and works while the service runs. It exits with 1 if it finds a fault.
    """
    from device.doctor.checkup import checkup
    from device.settings import load
    from device.telemetry.sensors import Sensors

    # What a connection would log is among the findings.
    logging.getLogger("service").addHandler(logging.NullHandler())
    findings = []
    for finding in checkup(lambda: load(config, **flags), context.ensure_object(Sensors)):
        findings.append(finding)
        if not as_json:
            status = click.style(f"{finding.status:8}", fg=_COLOURS[finding.status])
            click.echo(f"{status} {finding.check:9} {shown(finding.detail)}")
            if finding.remedy:
                click.echo(f"{'':18} {click.style(shown(finding.remedy), bold=True)}")
    healthy = all(finding.status != "fault" for finding in findings)
    if as_json:
        print_json({"healthy": healthy, "checks": [asdict(finding) for finding in findings]})
    context.exit(0 if healthy else 1)
