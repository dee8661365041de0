"""Choose the kind of target that a regressor's parameters ask for, and check y against it."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait, check_compatible
from skbayesbp._core.layouts import Affine
from skbayesbp._core.limits import check_outputs
from skbayesbp._families.base import Last, NumericSettings, NumericTarget, PlainTarget, Violation
from skbayesbp._families.gaussian import Gaussian
from skbayesbp._families.heaped import Heaped
from skbayesbp._families.heteroscedastic import Heteroscedastic
from skbayesbp._families.hurdle import Hurdle
from skbayesbp._families.mixture import Mixture
from skbayesbp._families.reals import Positives, Reals
from skbayesbp._families.support import Support
from skbayesbp._families.switching import SwitchedLikelihood
from skbayesbp._families.targets import EncodedTargets, Observations
from skbayesbp._inputs.merging import MergedRows, merge_rows
from skbayesbp._inputs.tables.cells import Cells


@dataclass(frozen=True)
class Regression:
    """A `Task`."""

    settings: NumericSettings
    target_transform: str | None
    # Whether heaped values get masses. None gives them unless the noise is constant and
    # Gaussian, which cannot shrink onto a heap.
    has_masses: bool | None = None

    @property
    def traits(self) -> set[Trait]:
        own = {Trait.LOG_TARGET: self.target_transform, Trait.FIXED_NOISE: self.settings.noise_std}
        given = {trait for trait, value in own.items() if value is not None}
        noise = self.settings.noise
        is_skewed = Trait.LOG_TARGET in given and isinstance(noise, Heteroscedastic)
        if is_skewed:
            given.add(Trait.SEVERAL_PARTS)
        return noise._traits | given

    def violation(self, observed: Observations) -> Violation:
        is_bad = (observed.y <= 0) & (self._kind is not Reals)
        positive = Violation(is_bad, "needs y > 0", "If y has zeros, use noise='hurdle'.")
        return self.settings.noise._violation(observed) or positive

    def encode(self, cells: Cells, observed: Observations, last: Any) -> EncodedTargets:
        check_compatible(self.traits | observed.traits)
        y, noise = observed.y, self.settings.noise
        check_outputs(*y.shape, are_classes=False)
        merged, rows = _merged(cells, observed)
        support = _support_of(rows)
        settings, kind = self.settings, self._kind
        given = settings, merged, rows, _resumed(last, kind, y.shape[1])
        if atoms := self._atoms(rows, support):
            origin = noise.at if isinstance(noise, Hurdle) else None
            encoded = Heaped.encode(kind, atoms, origin, *given)
        else:
            encoded = kind.encode(*given)
        change = None if last is None else _output_change(encoded, *last)
        target = cast(NumericTarget, encoded.target)
        if support and not target.is_discrete:
            target = replace(target, log_cells=support.log_cells(atoms, y[observed.weights > 0, 0]))
        encoded = replace(encoded, target=target, log_cells=target.log_cells_of(rows))
        if settings.noise_std is None:
            is_real = target.has_identity_link and not isinstance(noise, Mixture)
            encoded = replace(encoded, calibration_kind="reals" if is_real else "numbers")
        return replace(encoded, output_change=change, numbers=rows, support=support)

    def encode_like(
        self, cells: Cells, observed: Observations, target: NumericTarget, likelihood: Any
    ) -> EncodedTargets:
        check_compatible(self.traits | observed.traits)
        merged, rows = _merged(cells, observed)
        if rows.y.shape[1] != target.n_targets:
            raise ValueError(f"y has {rows.y.shape[1]} columns, but had {target.n_targets} before.")
        if (rows.exposure is not None) != target.has_exposure:
            raise ValueError("Pass an exposure with all the rows, or with none of them.")
        if bounds := {*(noise := self.settings.noise)._masses(rows.y)} - {*target.atoms}:
            raise ValueError(f"These rows are the first at {bounds}. Have some in the first batch.")
        if (
            isinstance(noise, Hurdle)
            and (cast(Heaped, target).sign * (rows.y - noise.at) < 0).any()
        ):
            raise ValueError(f"y lies on the other side of {noise.at:g} than it did before.")
        values, log_jacobians = target.encoded(rows)
        return EncodedTargets(
            target,
            merged,
            values,
            likelihood,
            log_jacobians,
            numbers=rows,
            log_cells=target.log_cells_of(rows),
        )

    @property
    def _kind(self) -> type[PlainTarget]:
        return self.settings.noise._kind or (Positives if self.target_transform else Reals)

    def _atoms(self, rows: Observations, support: Support | None) -> tuple[float, ...]:
        """Return the values that get masses: the family's own, and any heaps."""
        own = (noise := self.settings.noise)._masses(rows.y)
        if support is None:
            if own:
                raise ValueError(
                    f"noise={noise!r} puts a mass at {own[0]:g}, which it can for one target only, "
                    f"but y has {rows.y.shape[1]}. Fit a model to each."
                )
            return ()
        takes_heaps = self.has_masses
        if Trait.COUNTS in self.traits:
            takes_heaps = bool(own)
        elif takes_heaps is None:
            takes_heaps = not isinstance(noise, Gaussian)
        return tuple(sorted({*map(float, own), *(support.heaps if takes_heaps else ())}))


def _merged(cells: Cells, observed: Observations) -> tuple[MergedRows, Observations]:
    errors = np.zeros_like(observed.y) if observed.y_std is None else observed.y_std
    per_row = observed.censoring, observed.exposure, observed.groups
    others = [each for each in per_row if each is not None]
    merged = merge_rows([cells, observed.y, errors, *others], observed.weights)
    return merged, observed.at(merged.index, merged.counts)


def _support_of(rows: Observations) -> Support | None:
    if rows.y.shape[1] > 1:
        return None
    support = Support.of(rows.y[:, 0], rows.weights, ~rows.is_censored[:, 0])
    if rows.exposure is None:
        return support
    # An exposure moves every heap but that at zero.
    return replace(support, heaps=tuple(heap for heap in support.heaps if not heap))


def _resumed(last: Last, kind: type[PlainTarget], n_targets: int) -> Last:
    """Return a warm start without its masses, if the rest is of this kind."""
    if last is None or last[1] is None:
        return None
    target, likelihood = last
    if isinstance(target, Heaped):
        target, likelihood = target.inner, cast(SwitchedLikelihood, likelihood).inner
    return (target, likelihood) if type(target) is kind and target.n_targets == n_targets else None


def _output_change(encoded: EncodedTargets, old: NumericTarget, before: Any) -> Affine | None:
    """Extend the change of one set of locations to every mode's, and to the logits."""
    if encoded.output_change is None:
        return None
    own, shift = encoded.output_change
    after = cast(Any, encoded.likelihood)
    atoms = cast(NumericTarget, encoded.target).atoms
    plain = before.inner if old.atoms else before, after.inner if atoms else after
    if plain[0].n_mean_outputs != plain[1].n_mean_outputs:
        return None
    n_modes = (plain[1].n_mean_outputs + 1) // (len(shift) + 1)
    matrix, size = np.eye(before.n_mean_outputs, after.n_mean_outputs), n_modes * len(shift)
    matrix[:size, :size] = np.kron(np.eye(n_modes), own)
    shifts: Floats = np.pad(np.tile(shift, n_modes), (0, after.n_mean_outputs - size))
    if old.atoms != atoms:
        matrix[plain[1].n_mean_outputs :] = 0.0
    elif old.atoms:
        shifts[plain[1].n_mean_outputs :] = before.base - after.base
    return matrix, shifts
