"""The clock at which each Raspberry Pi is sold."""

import re

# The first pattern that matches the rest of the model's name counts.
_STOCK_MHZ = {
    r"5 |500|Compute Module 5": 2400,
    r"400": 1800,
    r"4 |Compute Module 4": 1500,
    r"3 Model [AB] Plus": 1400,
    r"3 |Compute Module 3": 1200,
    r"Zero": 1000,
}


def stock_mhz(model: str, *, arm_boost: bool) -> int | None:
    """The stock clock of the board that the device tree calls `model`, if it is a known one."""
    pi4 = re.match(r"Raspberry Pi 4 Model B Rev (\d+)\.(\d+)", model)
    # Raspberry Pi OS sets `arm_boost` itself. Earlier revisions ignore it.
    if pi4 and arm_boost and (int(pi4[1]), int(pi4[2])) >= (1, 4):
        return 1800
    known = (mhz for name, mhz in _STOCK_MHZ.items() if re.match(f"Raspberry Pi ({name})", model))
    return next(known, None)
