"""Routes about the service and its board."""

from functools import cache

import flask
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from service.health import Health, HealthStatus
from service.http import openapi
from service.http.api import Api
from service.http.app import json_response
from service.metrics import Metrics
from service.monitor import BoardReading, Monitor
from service.mqtt.client.device import DeviceClient


class MqttStatus(BaseModel):
    connected: bool = False
    root: str | None = Field(None, description="How its topics begin; null if MQTT is off")
    problem: str | None = None


def add_system_routes(
    api: Api, health: Health, metrics: Metrics, monitor: Monitor, mqtt: DeviceClient | None
) -> None:
    schema = cache(lambda: openapi.schema(api))

    @api.route("GET", "/healthz", reply=HealthStatus, refusal=HealthStatus, access="open")
    def get_health() -> flask.Response:
        """Say whether the service works: 200 if so, and 503 if a part of it has stopped."""
        status = health.status()
        return json_response(status, 200 if status.healthy else 503)

    @api.route("GET", "/metrics", reply="text/plain")
    def get_metrics() -> flask.Response:
        """Give counts and timings to Prometheus."""
        text = generate_latest(metrics.registry)
        return flask.Response(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)

    @api.route("GET", "/openapi.json", reply="application/json")
    def get_schema() -> flask.Response:
        """Give this schema."""
        return flask.jsonify(schema())

    @api.route("GET", "/v1/mqtt", reply=MqttStatus)
    def get_mqtt() -> MqttStatus:
        """Say whether the broker is connected, and under which topic this device publishes."""
        if mqtt is None:
            return MqttStatus()
        return MqttStatus(connected=mqtt.ready(), root=mqtt.root, problem=mqtt.persistent.problem)

    @api.route("GET", "/v1/telemetry", reply=BoardReading)
    def get_telemetry() -> BoardReading:
        """Give the board's clock, temperature, throttling and memory, and any strain."""
        return monitor.read()
