"""What Prometheus is told."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from service.tasks.tasks import Tasks


class Metrics(Collector):
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._seconds = Histogram(
            "elmcam_request_seconds",
            "Time to answer a request. The outcome is ok, or an error's code.",
            ["transport", "operation", "outcome"],
            registry=self.registry,
        )

    def observe(self, transport: str, operation: str, outcome: str, seconds: float) -> None:
        self._seconds.labels(transport, operation, outcome).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        examples = GaugeMetricFamily("elmcam_examples", "Stored examples", labels=["task", "label"])
        revision = GaugeMetricFamily("elmcam_revision", "Changes so far", labels=["task"])
        failed = GaugeMetricFamily("elmcam_refit_failed", "1 after a failed refit", labels=["task"])
        for task in self._tasks:
            for label, count in task.state.counts.items():
                examples.add_metric([task.name, label], count)
            revision.add_metric([task.name], task.state.record.revision)
            failed.add_metric([task.name], task.state.error is not None)
        yield from (examples, revision, failed)
        size = self._tasks.resources.store.size()
        yield GaugeMetricFamily("elmcam_store_bytes", "The size of the database", value=size)
