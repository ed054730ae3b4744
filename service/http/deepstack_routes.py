"""DeepStack's custom-model routes, which many programs already call. A task is a model."""

import flask
from pydantic import BaseModel, Field

from service import payloads, pictures
from service.crop import Crop
from service.errors import RefusedError
from service.http.api import Api
from service.http.app import json_response
from service.tasks.tasks import Tasks


class Options(BaseModel):
    min_confidence: float = Field(0, ge=0, le=1)


class Detection(BaseModel):
    label: str
    confidence: float
    x_min: int
    y_min: int
    x_max: int
    y_max: int


class Detections(BaseModel):
    success: bool = True
    predictions: list[Detection]


class Models(BaseModel):
    success: bool = True
    models: list[str]


class Failure(BaseModel):
    success: bool = False
    error: str


def add_deepstack_routes(api: Api, tasks: Tasks) -> None:
    @api.route(
        "POST",
        "/v1/vision/custom/{task}",
        body="multipart/form-data",
        reply=Detections,
        refusal=Failure,
        access="predict",
    )
    def deepstack_predict(task: str) -> Detections | flask.Response:
        """Predict for a DeepStack client. The box is the task's region; `unknown` gives none."""
        request, region = flask.request, tasks.region_of(task)
        try:
            options = payloads.validated(Options, {k: v for k, v in request.form.items() if v})
            data = request.files["image"].read() if "image" in request.files else b""
            prediction = tasks.get(task).predict(Crop(data, region))
        except RefusedError as error:
            return json_response(Failure(error=str(error)), error.status)
        if prediction.verdict == "unknown" or prediction.confidence < options.min_confidence:
            return Detections(predictions=[])
        size = pictures.describe(data)
        left, top, right, bottom = region or (0, 0, 1, 1)
        found = Detection(
            label=prediction.label,
            confidence=prediction.confidence,
            x_min=round(left * size.width),
            y_min=round(top * size.height),
            x_max=round(right * size.width),
            y_max=round(bottom * size.height),
        )
        return Detections(predictions=[found])

    @api.route("POST", "/v1/vision/custom/list", reply=Models, access="predict")
    def deepstack_list() -> Models | Detections | flask.Response:
        """List the tasks for a DeepStack client."""
        if "image" in flask.request.files:
            return deepstack_predict("list")
        return Models(models=[task.name for task in tasks])
