"""What Prometheus is told."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from service.health import VERSION
from service.store.store import Store
from service.tasks.tasks import Tasks


class Metrics(Collector):
    def __init__(self, tasks: Tasks, store: Store) -> None:
        self._tasks, self._store = tasks, store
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
            # A series for each value of a number would be without bound.
            counts = task.counts if task.kind.discrete else {"": task.counts.total()}
            for label, count in counts.items():
                examples.add_metric([task.name, label], count)
            revision.add_metric([task.name], task.record.revision)
            failed.add_metric([task.name], task.error is not None)
        yield from (examples, revision, failed)
        yield InfoMetricFamily("elmcam_build", "The release", {"version": VERSION})
        size = self._store.size()
        yield GaugeMetricFamily("elmcam_store_bytes", "The size of the database", value=size)
