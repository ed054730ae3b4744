"""How much the service accepts. Pictures have limits of their own."""

import psutil

from models.features.registry import FEATURES, WIDTHS
from models.recipe import Recipe
from service import pictures
from service.errors import RefusedError

MAX_TASKS = 100
MAX_LABELS = 256
MAX_WATCHES = 256
# Room for the largest picture in base64.
MAX_MESSAGE_BYTES = pictures.MAX_BYTES * 3 // 2
TOO_LARGE = f"A message can have {MAX_MESSAGE_BYTES >> 20} MB. Send a smaller picture."
# These bound the memory that parsing takes. Only Node-RED's buffers have many values.
MAX_JSON_DEPTH = 16
MAX_JSON_PARTS = 2048
MAX_JSON_VALUES = 4_000_000
MAX_QUEUED_BYTES = 64 * 2**20
MAX_QUEUED_MESSAGES = 2000
# Requests that may each hold an HTTP thread for minutes.
MAX_LONG_REQUESTS = 4
MAX_EXPORTS = 2
MAX_IMPORTS = 4
# Seconds for which an import's upload may stand still.
UPLOAD_PATIENCE = 600

MAX_ARCHIVE_ENTRIES = 250_000
MAX_ARCHIVE_LIST_BYTES = 48 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**30
MAX_MANIFEST_BYTES = 16 * 2**20
MAX_MANIFEST_PARTS = 100_000
MAX_LIST_BYTES = 256 * 2**20
MAX_FITTED_BYTES = 16 * 2**20


def check_memory(recipe: Recipe) -> None:
    """Refuse a recipe whose model could outgrow the memory that is free now."""
    inputs = sum(WIDTHS[block] for block in FEATURES[recipe.features])
    # The inverse twice over, as a refit is built beside the model; and each layer's weights.
    needed = 16 * recipe.hidden**2 + 4 * recipe.hidden * inputs * (2 * (recipe.layers or 1) - 1)
    free = psutil.virtual_memory().available
    if needed > free:
        raise RefusedError(
            "bad_recipe",
            f"This recipe needs {needed >> 20} MB, and {free >> 20} MB are free. Lower `hidden`.",
        )
