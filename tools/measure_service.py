"""Measures a real service on the camera sets, and sets each figure beside its target.

Name the parts to run, or none for all. Timings are ratios within one run: take them alone.
"""

from functools import partial

from measures import accuracy, exactness, memory, speed, trust
from rig.parts import Part, run_parts

PARTS: dict[str, Part] = {
    "auto": partial(accuracy.measure_accuracy, features="auto"),
    "accurate": partial(accuracy.measure_accuracy, features="accurate"),
    "exactness": exactness.measure_exactness,
    "verdicts": trust.measure_verdicts,
    "repeats": trust.measure_repeats,
    "suspects": trust.measure_suspects,
    "prediction": speed.measure_prediction,
    "growth": speed.measure_growth,
    "memory": memory.measure_memory,
}

if __name__ == "__main__":
    run_parts(PARTS, __doc__)
