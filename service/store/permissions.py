"""Whether the state folder can be written. SQLite's errors for one that cannot look like damage."""

import os
import pwd
import stat
from contextlib import suppress
from pathlib import Path

# Anything else in the folder is the user's own, or is only read.
_WRITTEN = "elmcam.db", "elmcam.db-*", "lock", "reserve", "mosquitto", "deliveries", "deliveries/*"


def write_problem(folder: Path, *, for_owner: bool = False) -> str | None:
    """`Cause; remedy.`, if this process, or else the folder's owner, could not keep state there."""
    nearest = nearest_existing(folder)
    if os.statvfs(nearest).f_flag & os.ST_RDONLY:
        return (
            f"{folder} is on a read-only disk; mount it for writing, or, if `dmesg` shows that the "
            "card is failing, copy the folder to a new one."
        )
    if not nearest.is_dir():
        return f"{nearest} is not a folder; give another --state."
    user = nearest.stat().st_uid if for_owner else os.geteuid()
    if for_owner and (user == 0 or nearest != folder.resolve()):
        return None
    if nearest != folder.resolve():
        problem = f"{folder} cannot be made, as {nearest} is not writable; give another --state."
        return None if os.access(nearest, os.W_OK | os.X_OK) else problem
    for path in folder, *(path for pattern in _WRITTEN for path in folder.glob(pattern)):
        # A running service makes and removes files meanwhile, and may keep other users out.
        with suppress(OSError):
            found = path.stat()
            needed = 0o7 if stat.S_ISDIR(found.st_mode) else 0o6
            granted = found.st_mode >> 6 if found.st_uid == user else found.st_mode >> 3
            if granted & needed == needed if for_owner else os.access(path, needed):
                continue
            if found.st_uid == user:
                return f"{path} is read-only; run `chmod -R u+rwX {folder}`."
            owner, us = _name(found.st_uid), _name(user)
            other_way = f"run this as {owner}, or " if path == folder else ""
            return (
                f"{path} belongs to {owner}, and {us} cannot write to it; "
                f"{other_way}run `sudo chown -R {us} {folder}`."
            )
    return None


def nearest_existing(folder: Path) -> Path:
    paths = folder.resolve(), *folder.resolve().parents
    return next(path for path in paths if os.access(path, os.F_OK))


def _name(user: int) -> str:
    try:
        return pwd.getpwuid(user).pw_name
    except KeyError:
        return str(user)
