"""Routes about a task's review queue."""

import flask
from pydantic import BaseModel, Field

from models.trust.verdict import Verdict
from service import names, pictures
from service.http.api import Api, query
from service.http.task_routes import Deleted
from service.http.watch_routes import SizeQuery, jpeg_response, sent_fields
from service.messages import Receipt, ShownRegion
from service.teaching.review import ReviewQueue
from service.watches.commands import LabelFields
from service.watches.watches import Watches

QUEUE = "/v1/tasks/{task}/review"
FRAME = QUEUE + "/{id}"


class ReviewFrame(BaseModel, from_attributes=True):
    id: str
    watch: str
    time: float = Field(description="Seconds since 1970")
    region: ShownRegion
    label: str = Field(description="The task's guess")
    confidence: float
    verdict: Verdict


class ReviewFrames(BaseModel):
    frames: list[ReviewFrame]


def add_review_routes(api: Api, review: ReviewQueue, watches: Watches) -> None:
    @api.route("GET", QUEUE, reply=ReviewFrames)
    def list_review(task: str) -> ReviewFrames:
        """List watched frames that the task is not sure of, newest first."""
        frames = review.frames(task) or review.refill(task, watches)
        return ReviewFrames(frames=list(map(ReviewFrame.model_validate, frames)))

    @api.route("GET", f"{FRAME}/image", query=SizeQuery, reply="image/jpeg")
    def get_review_image(task: str, id: str) -> flask.Response:
        """Give a queued frame's region."""
        size = query(SizeQuery).size
        _, crop = review.find(task, names.checked_id(id))
        return jpeg_response(pictures.thumbnail(crop.data, crop.region, size))

    @api.route("POST", FRAME, query=LabelFields, body=LabelFields, reply=Receipt, queue="teach")
    def teach_review_frame(task: str, id: str) -> Receipt:
        """Teach a queued frame, which then leaves the queue."""
        return review.teach(task, names.checked_id(id), sent_fields(LabelFields).checked_label())

    @api.route("DELETE", FRAME, reply=Deleted)
    def dismiss_review_frame(task: str, id: str) -> Deleted:
        """Erase a queued frame without teaching it."""
        review.dismiss(task, names.checked_id(id))
        return Deleted(deleted=id)
