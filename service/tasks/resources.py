"""What all tasks share."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from models.features.registry import FEATURES
from models.recipe import Recipe
from service.features.cache import FeatureCache
from service.machine import Clock
from service.store.store import Store

log = logging.getLogger(__name__)

# How long a first download of the weights may hold things up. Then `edges` stands in.
WEIGHTS_PATIENCE = 120.0


@dataclass
class Resources:
    store: Store
    features: FeatureCache
    clock: Clock
    # Each is told the name of a task whose examples, model or state changed. It must not block.
    listeners: list[Callable[[str], object]] = field(default_factory=list)
    # Why the board should be spared, if it should. Background refits are put off meanwhile.
    strain: str | None = None
    # Refits take turns, to bound memory. Those of fitted recipes can take minutes, so they
    # have a queue of their own.
    quick_turn: threading.Lock = field(default_factory=threading.Lock)
    slow_turn: threading.Lock = field(default_factory=threading.Lock)

    def turn(self, recipe: Recipe) -> threading.Lock:
        return self.quick_turn if recipe.learns_at_once else self.slow_turn

    def candidates(self, recipe: Recipe, *, wait: float = WEIGHTS_PATIENCE) -> tuple[str, ...]:
        """The recipe's blocks that can be had."""
        return self.features.extractors.available(FEATURES[recipe.supported.features], wait=wait)

    def announce(self, task: str) -> None:
        for listener in list(self.listeners):
            try:
                listener(task)
            except Exception:
                log.exception("A listener to task %s failed.", task)
