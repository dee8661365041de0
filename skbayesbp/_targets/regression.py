"""Choose the kind of target that a regressor's parameters ask for, and check y against it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.layouts import Affine
from skbayesbp._core.limits import check_outputs
from skbayesbp._families.dispersed import DispersedLikelihood
from skbayesbp._families.families import Beta, Gamma, Hurdle, NegativeBinomial
from skbayesbp._families.gaussian import Gaussian
from skbayesbp._families.heteroscedastic import Heteroscedastic
from skbayesbp._families.masses import MassesLikelihood
from skbayesbp._families.mixture import Mixture
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.merging import MergedRows, merge_rows
from skbayesbp._inputs.tables.cells import Cells
from skbayesbp._targets.base import EncodedTargets, Observations
from skbayesbp._targets.bounded import Amounts, Counts, Shares
from skbayesbp._targets.heaped import Heaped
from skbayesbp._targets.numbers import (
    NumericSettings,
    NumericTarget,
    PlainTarget,
    Positives,
    Reals,
)
from skbayesbp._targets.support import Support

Last = tuple[NumericTarget, Checkpoint] | None


class Violation(NamedTuple):
    """The cells of y that a family cannot give."""

    cells: NDArray[np.bool_]
    need: str
    advice: str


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
        is_inflated = isinstance(noise, NegativeBinomial) and noise.inflated
        if is_skewed or isinstance(noise, Beta | Hurdle | Mixture) or is_inflated:
            given.add(Trait.SEVERAL_PARTS)
        return noise._traits | given

    def violation(self, observed: Observations) -> Violation:
        y, noise = observed.y, self.settings.noise
        is_censored = (
            np.zeros(y.shape, bool) if observed.censoring is None else observed.censoring != 0
        )
        if Trait.COUNTS in self.traits:
            advice = "For a rate, pass the count as y and its denominator as exposure."
            return Violation((y < 0) | (y % 1 != 0), "needs counts, 0, 1, 2 and so on", advice)
        if isinstance(noise, Beta):
            is_bound = (y == noise.low) | (y == noise.high)
            need = f"needs y from {noise.low:g} to {noise.high:g}, and censored values inside that"
            advice = "For other bounds, such as percentages, use Beta(high=100)."
            return Violation(
                (y < noise.low) | (y > noise.high) | is_bound & is_censored, need, advice
            )
        if isinstance(noise, Hurdle):
            # Values on both sides of zero are taken for mistakes among amounts.
            sides = np.sign(y - noise.at)[observed.weights > 0]
            side = -1 if (sides.mean() < 0 if noise.at else sides.max() <= 0 > sides.min()) else 1
            need = f"needs y {'<>'[side > 0]}= {noise.at:g}, and censored values off that bound"
            is_bad = (side * (y - noise.at) < 0) | (y == noise.at) & is_censored
            return Violation(is_bad, need, "For another floor or a ceiling, use Hurdle(at=...).")
        is_bad = (y <= 0) & (self._kind is not Reals)
        return Violation(is_bad, "needs y > 0", "If y has zeros, use noise='hurdle'.")

    def encode(self, cells: Cells, observed: Observations, last: Last) -> EncodedTargets:
        self._check_arguments(observed)
        y, noise = observed.y, self.settings.noise
        check_outputs(*y.shape, are_classes=False)
        merged, rows = _merged(cells, observed)
        support = _support_of(rows)
        settings, kind = self.settings, self._kind
        if isinstance(noise, Hurdle) and kind is Positives:
            settings = replace(settings, noise=Heteroscedastic() if noise.varying else Gaussian())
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
        return replace(encoded, output_change=change, numbers=rows, support=support)

    def encode_like(
        self, cells: Cells, observed: Observations, target: NumericTarget, likelihood: Any
    ) -> EncodedTargets:
        self._check_arguments(observed)
        merged, rows = _merged(cells, observed)
        inner = getattr(likelihood, "inner", likelihood)
        if rows.y.shape[1] != target.n_targets:
            raise ValueError(f"y has {rows.y.shape[1]} columns, but had {target.n_targets} before.")
        if (rows.exposure is not None) != target.has_exposure:
            raise ValueError("Pass an exposure with all the rows, or with none of them.")
        if rows.censoring is not None and not isinstance(inner, DispersedLikelihood):
            raise ValueError(
                "These rows are the first to be censored. Have some in the first batch."
            )
        if isinstance(noise := self.settings.noise, Beta):
            if bounds := {noise.low, noise.high}.intersection(rows.y.flat) - {*target.atoms}:
                raise ValueError(
                    f"These rows are the first at {bounds}. Have some in the first batch."
                )
        elif (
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
        match self.settings.noise:
            case Beta():
                return Shares
            case Gamma() | Hurdle(amounts="gamma"):
                return Amounts
            case Hurdle():
                return Positives
        if Trait.COUNTS in self.traits:
            return Counts
        return Positives if Trait.LOG_TARGET in self.traits else Reals

    def _atoms(self, rows: Observations, support: Support | None) -> tuple[float, ...]:
        """Return the values that get masses: the family's own, and any heaps."""
        noise, own = self.settings.noise, []
        match noise:
            case Beta():
                own = [bound for bound in (noise.low, noise.high) if (rows.y == bound).any()]
            case Hurdle():
                own = [noise.at]
            case NegativeBinomial(inflated=True):
                own = [0.0]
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

    def _check_arguments(self, observed: Observations) -> None:
        noise = self.settings.noise
        is_linked = bool(self.traits & {Trait.COUNTS, Trait.BOUNDED_TARGET})
        if is_linked and observed.y_std is not None and observed.y_std.any():
            raise ValueError(f"noise={noise!r} has no measurement errors. Leave y_std=None.")
        if Trait.COUNTS in self.traits and observed.censoring is not None:
            raise ValueError(
                "Counts cannot be censored. For times or amounts, use noise='gamma' or "
                "target_transform='log'."
            )
        is_fixed = isinstance(noise, Beta) or (isinstance(noise, Hurdle) and noise.at)
        if is_fixed and observed.exposure is not None:
            raise ValueError(
                f"An exposure would carry the mean beyond the bounds of noise={noise!r}. For "
                "successes among trials, use a classifier, with their counts as sample_weight."
            )


def _merged(cells: Cells, observed: Observations) -> tuple[MergedRows, Observations]:
    errors = np.zeros_like(observed.y) if observed.y_std is None else observed.y_std
    per_row = observed.censoring, observed.exposure, observed.groups
    others = [each for each in per_row if each is not None]
    merged = merge_rows([cells, observed.y, errors, *others], observed.weights)
    return merged, observed.at(merged.index, merged.counts)


def _support_of(rows: Observations) -> Support | None:
    if rows.y.shape[1] > 1:
        return None
    is_observed = (
        np.ones(len(rows.y), bool) if rows.censoring is None else rows.censoring[:, 0] == 0
    )
    support = Support.of(rows.y[:, 0], rows.weights, is_observed)
    if rows.exposure is None:
        return support
    # An exposure moves every heap but that at zero.
    return replace(support, heaps=tuple(heap for heap in support.heaps if not heap))


def _resumed(last: Last, kind: type[PlainTarget], n_targets: int) -> Last:
    """Return a warm start without its masses, if the rest is of this kind."""
    if last is None or not last[1].is_alive:
        return None
    target, checkpoint = last
    if isinstance(target, Heaped):
        inner = cast(MassesLikelihood, checkpoint.likelihood).inner
        target, checkpoint = target.inner, replace(checkpoint, likelihood=inner)
    return (target, checkpoint) if type(target) is kind and target.n_targets == n_targets else None


def _output_change(encoded: EncodedTargets, old: NumericTarget, last: Checkpoint) -> Affine | None:
    """Extend the change of one set of locations to every mode's, and to the logits."""
    if encoded.output_change is None:
        return None
    own, shift = encoded.output_change
    before, after = cast(Any, last.likelihood), cast(Any, encoded.likelihood)
    plain = [each.inner if isinstance(each, MassesLikelihood) else each for each in (before, after)]
    if plain[0].n_mean_outputs != plain[1].n_mean_outputs:
        return None
    n_modes = (plain[1].n_mean_outputs + 1) // (len(shift) + 1)
    matrix, size = np.eye(before.n_mean_outputs, after.n_mean_outputs), n_modes * len(shift)
    matrix[:size, :size] = np.kron(np.eye(n_modes), own)
    shifts: Floats = np.pad(np.tile(shift, n_modes), (0, after.n_mean_outputs - size))
    if old.atoms != cast(NumericTarget, encoded.target).atoms:
        matrix[plain[1].n_mean_outputs :] = 0.0
    elif old.atoms:
        shifts[plain[1].n_mean_outputs :] = before.base - after.base
    return matrix, shifts
