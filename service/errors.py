"""Refusals, each with a code that programs can rely on."""

import logging

from models.errors import ElmcamError

log = logging.getLogger(__name__)

# Code → HTTP status. docs/api.md explains each one.
STATUSES = {
    "bad_request": 400,
    "bad_name": 400,
    "bad_label": 400,
    "bad_id": 400,
    "bad_region": 400,
    "bad_recipe": 400,
    "bad_archive": 400,
    "empty_picture": 400,
    "bad_picture": 400,
    "truncated_picture": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "no_task": 404,
    "no_example": 404,
    "no_label": 404,
    "no_change": 404,
    "no_device": 404,
    "no_source": 404,
    "no_watch": 404,
    "no_trigger": 404,
    "no_frame": 404,
    "no_event": 404,
    "no_picture": 404,
    "no_import": 404,
    "method_not_allowed": 405,
    "no_examples": 409,
    "cancelled": 409,
    "id_conflict": 409,
    "label_conflict": 409,
    "changed_since": 409,
    "limit_reached": 409,
    "not_exportable": 409,
    "name_taken": 409,
    "paused": 409,
    "refit_failed": 409,
    "set_aside": 409,
    "view_lost": 409,
    "too_large": 413,
    "missing_extra": 415,
    "internal": 500,
    "busy": 503,
    "not_ready": 503,
    "stopping": 503,
    "source_offline": 503,
    "storage_damaged": 503,
    "storage_full": 507,
}


class RefusedError(ElmcamError):
    """A request that was not carried out, and changed nothing."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.status = STATUSES[code]

    def copy(self) -> "RefusedError":
        """One to keep, or to raise again. A traceback holds pictures and models in memory."""
        return RefusedError(self.code, str(self))

    @classmethod
    def stopping(cls) -> "RefusedError":
        return cls("stopping", "The service is stopping. Try again when it is back.")

    @classmethod
    def offline(cls, source: str, problem: str) -> "RefusedError":
        return cls("source_offline", f"The source {source} is offline. {problem}")

    @classmethod
    def unexpected(cls, error: Exception) -> "RefusedError":
        """Log a fault of our own, and tell the sender no more than that there was one."""
        log.error("A request failed.", exc_info=error)
        if isinstance(error, MemoryError):
            return cls("busy", "The device has run out of memory. Send less at once.")
        return cls("internal", "The service failed at this request. Its log has the details.")
