"""Class labels, as codes and one-hot rows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.class_weight import compute_class_weight

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._core.limits import check_outputs
from skbayesbp._core.validation import check_magnitudes
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.ordinal import Ordinal
from skbayesbp._families.targets import EncodedTargets, Observations, Target
from skbayesbp._inputs.merging import MergedRows, merge_rows
from skbayesbp._inputs.tables.cells import Cells
from skbayesbp._inputs.tables.labels import plain_label, positions_among

ORDINAL = {"ordinal": False, "heteroscedastic_ordinal": True}  # whether the latent noise varies
OUTPUTS = ("softmax", "pinned_softmax", "normalized", *ORDINAL)
_MOST_RANKS = 200


@dataclass(frozen=True)
class Classes(Target):
    labels: NDArray[Any]
    base_rates: Floats | None  # what far rows fall back to, if they do


@dataclass(frozen=True)
class Classification:
    """A `Task`; the fields are the classifiers' parameters."""

    output: str
    class_weight: object
    covariance_scale: float | None
    falls_back: bool
    is_monotone: bool = False
    declared_order: list[Any] | None = None  # class_order, or that of y's own type
    declared_labels: NDArray[Any] | None = None  # sorted, if y need not have them all

    @property
    def traits(self) -> set[Trait]:
        return {Trait.VARYING_ENTROPY, *[Trait.SEVERAL_PARTS] * ORDINAL.get(self.output, False)}

    def encode(
        self, cells: Cells, observed: Observations, last: tuple[Classes, Likelihood | None] | None
    ) -> EncodedTargets:
        if (labels := self.declared_labels) is None:
            labels, codes = np.unique(observed.y, return_inverse=True)
        else:
            codes = label_codes(observed.y, labels)
        if last is not None and not np.array_equal(labels, last[0].labels):
            raise ValueError(
                f"warm_start=True needs the classes of the last fit, {last[0].labels.tolist()}, "
                f"but y has {labels.tolist()}. Set warm_start=False."
            )
        if self.output not in ORDINAL:
            check_outputs(len(codes), len(labels), are_classes=True)
        factors = self._class_factors(labels.tolist(), codes, observed.weights)
        n_classes = np.count_nonzero(factors * np.bincount(codes, observed.weights, len(labels)))
        if (n_classes if self.declared_labels is None else len(labels)) < 2:
            raise ValueError(
                f"At least 2 classes of positive weight are needed, but y has {n_classes} class."
            )
        merged, targets = _one_hot(cells, observed, codes, factors)
        totals = merged.counts @ targets.values
        rates = totals / merged.counts.sum()
        likelihood = self._likelihood(labels, totals, last)
        if self.is_monotone and likelihood.n_outputs > 1:
            raise ValueError(
                f"monotonic_cst needs two classes, or output='ordinal', but y has {len(labels)}."
            )
        return EncodedTargets(
            Classes(labels, rates if self.falls_back and not self.is_monotone else None),
            merged,
            targets,
            replace(likelihood, ignores_variance=self.is_monotone),
            calibration_kind="classes" if self.covariance_scale is None else None,
        )

    def encode_like(
        self, cells: Cells, observed: Observations, target: Classes, likelihood: Categorical
    ) -> EncodedTargets:
        codes = label_codes(observed.y, target.labels)
        factors = self._class_factors(target.labels.tolist(), codes, observed.weights)
        merged, values = _one_hot(cells, observed, codes, factors)
        return EncodedTargets(target, merged, values, replace(likelihood, logit_scale=1.0))

    def _likelihood(
        self, labels: NDArray[Any], counts: Floats, last: tuple[Classes, Likelihood | None] | None
    ) -> Categorical:
        if self.output not in ORDINAL:
            return Categorical.for_classes(len(labels), self.covariance_scale, self.output)
        if len(labels) > _MOST_RANKS:
            raise ValueError(
                f"output={self.output!r} takes at most {_MOST_RANKS} classes, but y has "
                f"{len(labels):,}. Use a regressor, or merge neighbouring classes."
            )
        ranks = np.arange(len(labels))
        if self.declared_order is not None:
            ranks = _places_in(self.declared_order, labels).argsort().argsort()
        is_varying = ORDINAL[self.output]
        start = Ordinal.start(ranks, counts, self.covariance_scale, is_varying=is_varying)
        if last is not None and isinstance(old := last[1], Ordinal):
            return replace(start, log_gaps=old.log_gaps, anchor=old.anchor)
        return start

    def _class_factors(self, labels: list[Any], codes: Integers, weights: Floats) -> Floats:
        asked = self.class_weight
        if isinstance(asked, Mapping):
            asked = {plain_label(k): v for k, v in asked.items()}
            labels = [*map(plain_label, labels)]
            # A key with no rows is normal in cross-validation, unless a class is left out.
            unknown = [key for key in asked if key not in labels]
            if unknown and any(label not in asked for label in labels):
                raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
            # scikit-learn 1.9 would look the label "1" up as the number 1.
            given = [asked.get(label, 1.0) for label in labels]
            return check_magnitudes(given, "class_weight", allow_zero=True)
        if not (asked is None or (isinstance(asked, str) and asked == "balanced")):
            raise ValueError(
                f"class_weight must be None, 'balanced' or a dict by label; got {asked!r}."
            )
        factors, used = np.ones(len(labels)), weights > 0
        seen = np.unique(codes[used])
        factors[seen] = compute_class_weight(
            asked, classes=seen, y=codes[used], sample_weight=weights[used]
        )
        return factors


def _one_hot(
    cells: Cells, observed: Observations, codes: Integers, factors: Floats
) -> tuple[MergedRows, Targets]:
    """`factors` are the weights of the classes."""
    groups = [] if observed.groups is None else [observed.groups]
    merged = merge_rows([cells, codes[:, None], *groups], observed.weights * (factors[codes] > 0))
    codes = codes[merged.index]
    merged = replace(merged, counts=merged.counts * factors[codes])
    one_hot = (codes[:, None] == np.arange(len(factors))).astype(np.float64)
    return merged, Targets(one_hot, merged.counts[:, None])


def _places_in(order: list[Any], labels: NDArray[Any]) -> Integers:
    """A wrapper may have replaced the labels by their positions among the sorted ones."""
    listed = [*map(plain_label, order)]
    if ((places := positions_among(listed, labels)) >= 0).all():
        return places
    # Only the last position shows that the wrapper has counted every label of the order.
    if labels.dtype.kind in "iuf" and labels[0] >= 0 and labels[-1] == len(order) - 1:
        with suppress(TypeError):  # no wrapper has encoded labels that cannot be sorted
            return positions_among(listed, sorted(order)).take(labels.astype(int))
    raise ValueError(
        f"y holds {labels[places < 0].tolist()}, which class_order={listed} lacks. If a wrapper "
        "has encoded y as 0, 1, 2 and so on, list exactly the labels that y has."
    )


def label_codes(labels: NDArray[Any], classes: NDArray[Any]) -> Integers:
    """Return each label's position in `classes`."""
    distinct, places = np.unique(labels, return_inverse=True)
    if ((codes := positions_among([*map(plain_label, classes)], distinct)) < 0).any():
        raise ValueError(
            f"y holds the label {plain_label(distinct[codes.argmin()])!r}, which is not among the "
            f"classes {classes.tolist()}."
        )
    return np.asarray(codes[places])
