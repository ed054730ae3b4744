"""The root of every error that elmcam raises on purpose."""


class ElmcamError(Exception):
    """A fault whose message names its cause and its remedy, fit to show to a user."""


class ModelError(ElmcamError, ValueError):
    """Options or data that a learner cannot work with."""


class LabelError(ModelError):
    """A label that does not suit a task's kind."""


class NoGoodPartsError(ModelError):
    """A flaw task that knows only bad parts has nothing to compare with."""
