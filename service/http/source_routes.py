"""Routes about sources."""

import flask
from pydantic import BaseModel, Field

from service.cameras.camera import Cameras
from service.cameras.editing import AttachedCamera, SourceDetails, SourceEditor, SourceKeys
from service.http.api import Api, body, query
from service.http.task_routes import Deleted
from service.http.watch_routes import SizeQuery, jpeg_response

SOURCE = "/v1/sources/{source}"


class SourceList(BaseModel):
    sources: list[SourceDetails]
    editable: bool = Field(description="The setting `sources_from_api`")


class AttachedList(BaseModel):
    cameras: list[AttachedCamera]


def add_source_routes(api: Api, cameras: Cameras, editor: SourceEditor) -> None:
    @api.route("GET", "/v1/sources", reply=SourceList)
    def list_sources() -> SourceList:
        """List the sources."""
        return SourceList(sources=editor.details(), editable=editor.editable)

    @api.route("PUT", SOURCE, body=SourceKeys, reply=SourceDetails)
    def put_source(source: str) -> SourceDetails:
        """Add a source, or change some of its keys. A new host drops its secrets."""
        return editor.put(source, body(SourceKeys))

    @api.route("DELETE", SOURCE, reply=Deleted)
    def delete_source(source: str) -> Deleted:
        """Remove a source and its secrets. Its watches stay, offline."""
        editor.delete(source)
        return Deleted(deleted=source)

    @api.route("GET", f"{SOURCE}/image", query=SizeQuery, reply="image/jpeg", queue="camera")
    def get_source_image(source: str) -> flask.Response:
        """Give a source's current frame."""
        size, camera = query(SizeQuery).size, cameras.get(source)
        frame = camera.current_frame(max_age=0.25)
        response = jpeg_response(camera.jpeg(frame, None, size))
        camera.note_shown(frame)
        response.headers.update({"Elmcam-Frame": frame.id, "Elmcam-Age": str(camera.age(frame))})
        return response

    @api.route(
        "POST",
        f"{SOURCE}/test",
        query=SizeQuery,
        body=SourceKeys,
        reply="image/jpeg",
        queue="camera",
    )
    def test_source(source: str) -> flask.Response:
        """Give a frame from the source as PUT would leave it, and save nothing."""
        return jpeg_response(editor.test(source, body(SourceKeys), query(SizeQuery).size))

    @api.route("GET", "/v1/attached-cameras", reply=AttachedList, queue="camera")
    def list_attached_cameras() -> AttachedList:
        """List the camera modules and USB cameras that are plugged in."""
        return AttachedList(cameras=editor.attached())
