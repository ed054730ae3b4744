"""Teaching a watch's parts: one of them a label, or all of them a meter's whole reading."""

from collections.abc import Callable, Sequence

from service.errors import RefusedError
from service.messages import CaptureReceipt, Receipt
from service.tasks.tasks import Tasks
from service.watches.readings.digits import Meter


def teach_parts(
    tasks: Tasks,
    names: Sequence[str],
    meter: Meter | None,
    label: str,
    part: int | None,
    teach: Callable[[int, str], Receipt],
) -> Receipt:
    """`names` are the parts' tasks, and `teach` is given a part's number and its label."""
    numbers = f"from 0 to {len(names) - 1}"
    if part is not None:
        if part >= len(names):
            raise RefusedError("bad_request", f"There is no part {part}. They go {numbers}.")
        return teach(part, label)
    if not meter:
        raise RefusedError("bad_request", f"Say which part shows this: give `part`, {numbers}.")
    shares = meter.shares(meter.typed(label))
    if len(shares) != len(names):
        raise RefusedError(
            "bad_request", "The meter had other parts then. Teach a later picture, or one `part`."
        )
    # First, so that a reading which one task cannot take teaches none.
    for name, share in zip(names, shares, strict=True):
        if task := tasks.find(name):
            task.spelling(share)
    tasks.check_room(dict.fromkeys(names))
    receipts = [teach(number, share) for number, share in enumerate(shares)]
    telling = next((each for each in receipts if each.status != "duplicate"), receipts[-1])
    last = [each for each in receipts if each.task == telling.task][-1]
    whole = {"id": None, "label": label, "status": telling.status, "predicted": None}
    return CaptureReceipt(**dict(last) | whole, parts=receipts)
