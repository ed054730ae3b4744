"""How much the service accepts. docs/limits.md states these, and the limits of pictures."""

from service import pictures

MAX_TASKS = 100
MAX_LABELS = 256
MAX_WATCHES = 256
# Of one watch: for a count, and for a meter.
MAX_PARTS = 256
MAX_DIGITS = 12
# The changes of one task that can be undone, and for how long.
MAX_CHANGES = 200
UNDO_SECONDS = 86_400
# That the API has added.
MAX_SOURCES = 64
# A pool: its devices, the examples that a task takes from them, and those that one shares.
MAX_POOL_DEVICES = 500
MAX_POOL_EXAMPLES = 50_000
MAX_SHARED_EXAMPLES = 16_000
MAX_POOL_MESSAGE_BYTES = 1_000_000
# Room for the largest picture in base64.
MAX_MESSAGE_BYTES = pictures.MAX_BYTES * 3 // 2
TOO_LARGE = f"A message can have {MAX_MESSAGE_BYTES >> 20} MiB. Send a smaller picture."
# Larger requests take turns, so that memory does not grow with the number of senders.
LARGE_MESSAGE_BYTES = 4 * 2**20
# JSON that holds no picture.
MAX_FIELDS_BYTES = 2**20
# These bound the memory that parsing takes. Only Node-RED's buffers have many values.
MAX_JSON_DEPTH = 16
MAX_JSON_PARTS = 2048
MAX_JSON_VALUES = 4_000_000
MAX_QUEUED_BYTES = 64 * 2**20
MAX_QUEUED_MESSAGES = 2000
# That wait to be taught from a sensor, or to join the review queue.
MAX_WAITING_FRAMES = 64
# HTTP's connections, and what clients can make them hold.
MAX_CONNECTIONS = 256
MAX_IDLE_SECONDS = 120
MAX_HEADER_BYTES = 32 * 2**10
MAX_PIPELINED = 16
MAX_ANONYMOUS_BYTES = 8 * 2**10
MAX_UPLOAD_MEMORY = 32 * 2**20
# Requests that may each hold an HTTP thread for minutes.
MAX_LONG_REQUESTS = 4
MAX_EXPORTS = 2
MAX_IMPORTS = 4
# An ONNX file is made in memory, several times over.
MAX_ONNX_LEARNER_BYTES = 160 * 2**20
# Seconds for which an import's upload, or any download, may stand still.
STALL_TIMEOUT = 600

MAX_ARCHIVE_ENTRIES = 250_000
MAX_ARCHIVE_LIST_BYTES = 48 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**30
MAX_MANIFEST_BYTES = 16 * 2**20
MAX_MANIFEST_PARTS = 100_000
MAX_LIST_BYTES = 256 * 2**20
MAX_VALUE_LIST_BYTES = 4 * 2**20
MAX_FITTED_BYTES = 16 * 2**20
