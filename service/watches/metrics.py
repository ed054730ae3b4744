"""What Prometheus is told about sources and watches."""

from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from service.watches.watches import Watches


class WatchMetrics(Collector):
    def __init__(self, watches: Watches) -> None:
        self._watches = watches

    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"elmcam_watch_{name}", meaning, labels=["watch", *labels])

        state = gauge("state", "1 for the state that a watch is in", "state")
        number = gauge("value", "The state, if it is a number")
        online = gauge("online", "1 while its source gives usable frames")
        drift = gauge("drift", "1 while the scene has long been unlike the examples")
        confidence = gauge("confidence", "Of the latest prediction")
        novelty = gauge("novelty", "Of the latest prediction")
        agreement = gauge("agreement", "The share of checks that agreed with the followed sensor")
        looks = CounterMetricFamily("elmcam_watch_looks", "Frames looked at", labels=["watch"])
        passes = CounterMetricFamily("elmcam_watch_passes", "Frames classified", labels=["watch"])
        for watch in self._watches:
            status = watch.status()
            # Each number would be a series of its own.
            if status.value is None:
                state.add_metric([watch.name, status.state], 1)
            for family, value in (
                (number, status.value),
                (online, status.online),
                (drift, status.drift),
                (confidence, status.prediction.confidence if status.prediction else None),
                (novelty, status.prediction.novelty if status.prediction else None),
                (agreement, status.agreement.share if status.agreement else None),
                (looks, watch.looks),
                (passes, watch.passes),
            ):
                if value is not None:
                    family.add_metric([watch.name], value)
        yield from (state, number, online, drift, confidence, novelty, agreement, looks, passes)
