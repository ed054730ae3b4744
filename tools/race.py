"""Races elmcam against its peers' recipes, on the same data and threads. Needs the `race` extra.

Name the parts to run, or none for all. Run it alone, and with OPENBLAS_CORETYPE and
OPENBLAS_L2_SIZE unset.
"""

from measures import memory
from measures.speed import measure_growth
from races import accuracy, batch, speed
from rig.parts import Part, run_parts

PARTS: dict[str, Part] = {
    "batch": batch.race_batch,
    "pictures": speed.race_single_pictures,
    "folder": speed.race_folder,
    "accuracy": accuracy.race_accuracy,
    "growth": measure_growth,
    "memory": memory.measure_memory,
}

if __name__ == "__main__":
    run_parts(PARTS, __doc__)
