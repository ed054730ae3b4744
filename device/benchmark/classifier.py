"""Any of the benchmark's models, behind one face: 8-bit pictures in, labels out."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from device.benchmark.configuration import WITH_CNN, Configuration
from device.benchmark.copies import WithCopies, WithWarps
from models.arrays import Floats, Indices, MappedRows, Pixels, Rows
from models.errors import ModelError
from models.fitted.base import FittedFeatures
from models.fitted.cnn import Cnn
from models.fitted.patches import USUAL, WIDE, Patches
from models.learners.base import Learner, encode
from models.learners.deep_elm import DeepElm
from models.learners.elm import Elm
from models.learners.telm import Telm
from models.readout.sums import Sums

Labels = NDArray[np.integer[Any]]

# The thesis's share of the training pictures that the CNN only validates on.
_HELD_OUT = 0.2
# docs/models.md says how these were chosen. On pixels from 0 to 1 a sigmoid is nearly linear, and
# the usual penalty would erase what little it bends.
_USUAL_RIDGE = Elm.ridge
_SIGMOID_RIDGES = {"random": 2e-4, "rf": 2e-4, "ciw": 2e-3, "rf-ciw": _USUAL_RIDGE}
_CONV_RIDGE = 0.02
# Noisy photographs want far more than clean digits.
_WIDE_RIDGES = (0.02, 0.1, 0.5, 2.5)
_MOST_HELD_OUT = 2000
# A quick model that finds the hard pictures, and how many it learns.
_QUICK, _QUICK_PICTURES = Configuration(model="conv-elm", hidden=2048), 20_000
# Where it errs less often than this, most pictures teach nothing new, and nor would their copies.
_RARE_ERRORS = 0.02
# Then one picture in so many gets them all, and an answer with a smaller lead is given more views.
_HARD_ONE_IN, _CLOSE_LEAD = 8, 0.3
# Such pictures are clean shapes, whose finest detail is not worth whitening.
_CLEAN = replace(WIDE, whitening_floor=1.0)


class Classifier:
    """Pictures are (n, height, width, channels). Features are computed a batch at a time."""

    def __init__(self, configuration: Configuration, seed: int) -> None:
        self.configuration, self.seed = configuration, seed
        self._features: FittedFeatures | None = None
        self._learner: Learner | None = None
        self._cnn: Cnn | None = None
        self._cnn_labels: tuple[int, ...] = ()
        # The quick model, if it finds few pictures hard.
        self._quick: Classifier | None = None

    def fit(self, images: Pixels, labels: Labels) -> Self:
        """Learn these pictures, in place of all earlier ones."""
        model, wide = self.configuration.model, self.configuration.wide
        if model in WITH_CNN:
            self._cnn, self._cnn_labels = None, ()
            self._features = self._train_cnn(images, labels)
        elif model == "conv-elm":
            self._quick = self._quick_if_accurate(images, labels) if wide else None
            layout = _CLEAN if self._quick else WIDE if wide else USUAL
            scaled, codes = MappedRows(images, self._scaled), encode(images, labels)[1]
            self._features = Patches.fit(scaled, codes, seed=self.seed, layout=layout)
        if wide:
            self._learner = self._fit_choosing_ridge(images, labels)
        elif model != "cnn":
            self._learner = self._new_learner(images).fit(*self._training_rows(images, labels))
        return self

    def partial_fit(self, images: Pixels, labels: Labels) -> Self:
        """Learn more pictures without the earlier ones: `elm` exactly, `cnn` by training on."""
        if self.configuration.model == "cnn":
            self._train_cnn(images, labels)
        elif self.configuration.model != "elm":
            raise ModelError("Only `elm` and `cnn` can learn in steps.")
        elif isinstance(self._learner, Elm):
            self._learner.partial_fit(*self._training_rows(images, labels))
        else:
            self.fit(images, labels)
        return self

    def predict(self, images: Pixels) -> Labels:
        scores = self._scores(images)
        if self.configuration.mirrors:
            scores += self._scores(images[:, :, ::-1])
        if self._quick and (close := np.ptp(np.sort(scores)[:, -2:], axis=1) < _CLOSE_LEAD).any():
            views = self._scores(WithCopies(images[close], 8, False, self.seed))
            scores[close] = views.reshape(9, *scores[close].shape).sum(axis=0)
        labels = self._learner.labels if self._learner else self._cnn_labels
        return np.asarray(np.take(labels, scores.argmax(axis=1)))

    def predict_by_depth(self, images: Pixels) -> Labels:
        """(layers, n): a deep ELM's answers after each module."""
        return self._deep().predict_by_depth(self._rows(images))

    @property
    def seconds_by_depth(self) -> tuple[float, ...]:
        """How long a deep ELM had trained when each module could answer."""
        return self._deep().seconds_by_depth

    def _scores(self, images: Rows) -> Floats:
        if self._learner:
            return self._learner.scores(self._rows(images))
        if not self._cnn:
            raise ModelError("Nothing has been learned yet. Call `fit` first.")
        return self._cnn.logits(self._scaled(images[:]))

    def _fit_choosing_ridge(self, images: Pixels, labels: Labels) -> Elm:
        """Hold some pictures out to choose it, and then add them to the sums."""
        count = _not_held_out(images)
        elm = self._new_learner(images).fit(*self._training_rows(images[:count], labels[:count]))
        assert isinstance(elm, Elm)
        assert isinstance(elm.readout, Sums)
        held_out, targets = self._rows(images[count:])[:], labels[count:, None] == elm.labels
        errors = []
        for ridge in _WIDE_RIDGES:
            elm.readout.set_ridge(ridge)
            errors.append(np.mean((elm.scores(held_out) - targets) ** 2))
        elm.readout.set_ridge(_WIDE_RIDGES[np.argmin(errors)])
        elm.partial_fit(*self._training_rows(images[count:], labels[count:]))
        elm.readout.beta  # noqa: B018 - it is solved on demand, and that is training time.
        return elm

    def _quick_if_accurate(self, images: Pixels, labels: Labels) -> "Classifier | None":
        if self.configuration.mirrors or not self.configuration.copies:
            return None
        count = _not_held_out(images)
        some = slice(min(count, _QUICK_PICTURES))
        quick = Classifier(_QUICK, self.seed).fit(images[some], labels[some])
        errors = np.mean(quick.predict(images[count:]) != labels[count:])
        return quick if errors < _RARE_ERRORS else None

    def _hardest(self, images: Pixels, labels: Labels) -> Indices:
        """Those whose own label leads the others' scores by the least."""
        assert self._learner
        scores, own = self._scores(images), labels[:, None] == self._learner.labels
        leads = (scores * own).sum(axis=1) - np.where(own, -np.inf, scores).max(axis=1)
        return np.argsort(leads)[: len(images) // _HARD_ONE_IN]

    def _deep(self) -> DeepElm:
        if not isinstance(self._learner, DeepElm):
            raise ModelError("Only a `deep-elm` that has been fitted has depths.")
        return self._learner

    def _scaled(self, images: Pixels) -> Floats:
        return images * np.float32(self.configuration.pixel_scale / 255)

    def _with_copies(self, images: Pixels, labels: Labels) -> tuple[Rows, Labels]:
        copies, mirrors = self.configuration.copies, self.configuration.mirrors
        if self._quick:
            hard = np.tile(self._quick._hardest(images, labels), copies * _HARD_ONE_IN)
            return WithWarps(images, hard, self.seed), np.concatenate([labels, labels[hard]])
        return WithCopies(images, copies, mirrors, self.seed), np.tile(labels, 1 + copies)

    def _training_rows(self, images: Pixels, labels: Labels) -> tuple[Rows, Labels]:
        pictures, labels = self._with_copies(images, labels)
        return self._rows(pictures), labels

    def _rows(self, images: Rows) -> Rows:
        scaled = MappedRows(images, self._scaled)
        return MappedRows(scaled, self._features) if self._features else scaled

    def _train_cnn(self, images: Pixels, labels: Labels) -> Cnn:
        settings = self.configuration
        dense = settings.hidden if settings.model == "cnn" else 128
        network = self._cnn or Cnn.untrained(images.shape[1:], dense=dense, seed=self.seed)
        pictures, labels = self._with_copies(images, labels)
        known, codes = encode(pictures, labels, self._cnn_labels)
        self._cnn = network.trained(
            MappedRows(pictures, self._scaled),
            codes,
            seed=self.seed,
            epochs=settings.epochs or 1,
            held_out=_HELD_OUT,
        )
        self._cnn_labels = known
        return self._cnn

    def _new_learner(self, images: Pixels) -> Learner:
        settings = self.configuration
        ridge = _SIGMOID_RIDGES[settings.input_weights] * settings.pixel_scale**2
        options: dict[str, Any] = {
            "hidden": settings.hidden,
            "activation": "sigmoid",
            "input_weights": settings.input_weights,
            "ridge": min(ridge, _USUAL_RIDGE),
            "image_shape": None if self._features else images.shape[1:],
            "seed": self.seed,
            "batch_size": settings.batch_size,
        }
        if settings.model in ("telm", "cnn-telm"):
            return Telm(**options)
        if settings.layers:
            return DeepElm(**options, layers=settings.layers)
        if isinstance(self._features, Patches):
            options |= {"blocks": self._features.blocks, "activation": "relu", "ridge": _CONV_RIDGE}
        return Elm(**options, online=False)


def _not_held_out(images: Pixels) -> int:
    """How many pictures come before those that a wide model's choices are judged on."""
    return len(images) - min(len(images) // 10, _MOST_HELD_OUT)
