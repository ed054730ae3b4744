"""The cameras that are plugged into this machine, whether or not the settings name them."""

import json
import subprocess
from pathlib import Path

_USB = "dev/v4l/by-id/usb-*-video-index0"
# Listing takes no camera, so it works while the service holds one.
_LIST = (
    "import json; from picamera2 import Picamera2; "
    "print(json.dumps(Picamera2.global_camera_info(), default=str))"
)


def attached(python: Path = Path("/usr/bin/python3"), root: Path = Path("/")) -> dict[str, str]:
    """Each camera's source URL and model, camera modules first."""
    found = {
        f"picamera:{number}": str(camera.get("Model"))
        for number, camera in enumerate(_libcamera(python))
        # libcamera lists USB cameras too, and can do little with them.
        if "usb" not in str(camera.get("Id")).lower()
    }
    # /dev/video0 may be a codec or a camera module, and the numbers change between boots.
    for link in sorted(root.glob(_USB)):
        model = link.name.removeprefix("usb-").removesuffix("-video-index0").replace("_", " ")
        found[f"v4l2:/{link.relative_to(root)}"] = model
    return found


def lasting_url(device: Path, root: Path = Path("/")) -> str:
    """The URL of the USB camera that is at `device` now, which outlasts a change of its number."""
    links = (link for link in sorted(root.glob(_USB)) if link.resolve() == device)
    return f"v4l2:{next(links, device)}"


def _libcamera(python: Path) -> list[dict[str, object]]:
    try:
        listing = subprocess.run(
            [python, "-c", _LIST], cwd="/", capture_output=True, timeout=60, check=True
        )
        return list(json.loads(listing.stdout.splitlines()[-1]))
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return []
