"""The OpenAPI schema of the routes."""

import inspect
import re
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, models_json_schema

from service import names
from service.http.api import Api, Route
from service.messages import Error
from service.payloads import PictureFields

Json = dict[str, Any]

_BINARY = {"type": "string", "format": "binary"}
_PATTERNS = {"id": names.ID, "file": r"[a-z-]+\.[a-z]+"}


class _Generator(GenerateJsonSchema):
    def tuple_schema(self, schema: Any) -> Json:
        """A region as a list of four numbers, since many tools cannot read `prefixItems`."""
        found = super().tuple_schema(schema)
        first, *others = found.get("prefixItems") or [None]
        if first and all(other == first for other in others):
            found["items"] = found.pop("prefixItems")[0]
        return found


def schema(api: Api) -> Json:
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [(Error, "serialization")]
    for route in api.routes:
        models += [
            (m, "serialization") for m in (route.reply, route.refusal) if isinstance(m, type)
        ]
        if isinstance(route.body, type):
            models.append((route.body, "validation"))
    keyed, definitions = models_json_schema(
        models, ref_template="#/components/schemas/{model}", schema_generator=_Generator
    )
    references = {model: reference for (model, _), reference in keyed.items()}
    paths: dict[str, Json] = {}
    for route in api.routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, references)
    return {
        "openapi": "3.1.0",
        "info": {"title": "elmcam", "version": version("elmcam")},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, references: dict[Any, Json]) -> Json:
    def content(kind: type[BaseModel] | str) -> Json:
        if kind == "picture":
            return _picture_content()
        if isinstance(kind, str):
            return {kind: {"schema": _BINARY} if kind == "application/octet-stream" else {}}
        return {"application/json": {"schema": references[kind]}}

    refusals = {"anyOf": [references[model] for model in (Error, route.refusal) if model]}
    replies = content(route.reply) | (content(route.also) if route.also else {})
    operation: Json = {
        "operationId": route.handler.__name__,
        "summary": inspect.getdoc(route.handler),
        "parameters": _parameters(route),
        "responses": {
            "200": {"description": "Done", "content": replies},
            "default": {
                "description": "Refused",
                "content": {"application/json": {"schema": refusals}},
            },
        },
        # The empty choice: on loopback there may be no token.
        "security": [] if route.access == "open" else [{"token": []}, {}],
    }
    if route.body:
        operation["requestBody"] = {"content": content(route.body)}
    return operation


def _parameters(route: Route) -> list[Json]:
    parameters: list[Json] = [
        {
            "name": name,
            "in": "path",
            "required": True,
            "schema": {"type": "string", "pattern": f"^{_PATTERNS.get(name, names.NAME)}$"},
        }
        for name in re.findall(r"\{(\w+)\}", route.path)
    ]
    if route.method != "GET" and route.path.startswith(("/v1/tasks", "/v1/watches", "/v1/import")):
        change = {"type": "string", "pattern": f"^{names.ID}$", "description": "An id to undo by"}
        parameters.append({"name": names.CHANGE_HEADER, "in": "header", "schema": change})
    fields = PictureFields if route.body == "picture" else route.query
    if fields:
        described = fields.model_json_schema()
        parameters += [
            {
                "name": name,
                "in": "query",
                "required": name in described.get("required", ()),
                "schema": field,
            }
            for name, field in described["properties"].items()
        ]
    return parameters


def _picture_content() -> Json:
    def with_image(image: Json) -> Json:
        fields = PictureFields.model_json_schema()
        properties = {"image": image, **fields["properties"]}
        return {"schema": {"type": "object", "required": ["image"], "properties": properties}}

    return {
        "application/octet-stream": {"schema": _BINARY},
        "application/json": with_image({"type": "string", "contentEncoding": "base64"}),
        "multipart/form-data": with_image(_BINARY),
    }
