"""The average difference that it makes to set some columns one way, and not another."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._core.validation import Seed, central_levels, check_flag, check_weights
from skbayesbp._estimators.base import fitted_model
from skbayesbp._inputs.tables.columns import columns_of
from skbayesbp._meta_estimators.wrappers import best_network, preprocessing_steps, unwrapped
from skbayesbp._model.fitted import FittedModel
from skbayesbp.inspection._axes import position_of
from skbayesbp.inspection._members import weighted_networks
from skbayesbp.inspection._probe import Probe, objects, values_of
from skbayesbp.inspection._weak_prior import can_weaken, weakened

_N_DRAWS = 1000
_MOST_VALUES, _ROWS = 4000, (100, 2000)  # rows times outputs that are drawn; the mean has them all
_STEP = 1e-4  # in posterior standard deviations


class _Contrast(Bunch):  # type: ignore[misc]
    def __repr__(self) -> str:
        """Leave out the draws, which would bury the answer."""
        figures = (
            f"{key}={np.array2string(self[key], precision=4)}"
            for key in ("mean", "std", "low", "high")
        )
        return f"Contrast({', '.join(figures)})"


def contrast(
    estimator: Any,
    X: ArrayLike,
    a: Mapping[Any, Any],
    b: Mapping[Any, Any],
    *,
    ratio: bool = False,
    sample_weight: ArrayLike | None = None,
    coverage: float = 0.9,
    random_state: Seed = None,
) -> Bunch:
    """Compare the mean prediction over some rows under two settings of their columns.

    This is the average effect of a treatment, if `X` holds all its confounders. A prior that is
    tuned for prediction shrinks small effects, and the confounders that say little about y. The
    contrast is therefore moved and widened to what a weak prior would give, and so differs a
    little from that of `predict`. A pool's networks that have a Gaussian posterior over their
    weights lend that correction to its others. A kernel or a wide network alone is not corrected.

    Parameters
    ----------
    estimator : estimator
        A fitted model, ensemble or search, or a Pipeline that ends in one.
    X : array-like or DataFrame of shape (n_samples, n_features)
        The rows to average over: everyone, the treated, or any subgroup. Their gaps are first
        filled with expected values, which are then the same under both settings.
    a, b : dict
        From the names or positions of columns to a value, or to one for each row. Other columns
        stay as they are in `X`, so ``b={}`` compares with the rows as they are.
    ratio : bool, default=False
        Whether to divide the mean under `a` by that under `b`, and not subtract.
    sample_weight : array-like of shape (n_samples,), default=None
        The rows' weights in those means.
    coverage : float, default=0.9
        The probability inside the interval.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the draws from the posterior.

    Returns
    -------
    contrast : sklearn.utils.Bunch
        `mean`, `std`, `low` and `high`, and 1,000 `draws`. With two classes they are of the
        second one's probability. With more, or with several targets, each has a first axis for
        those. A model that has an exposure gives rates per unit.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianMLPRegressor, inspection
    >>> age, luck, noise = np.random.RandomState(0).randn(3, 500)
    >>> X = np.column_stack([age + luck > 0, age])
    >>> model = BayesianMLPRegressor(()).fit(X, 2 * X[:, 0] + 3 * age + 0.1 * noise)
    >>> print(inspection.contrast(model, X, {0: 1}, {0: 0}, random_state=0).mean.round(1))
    2.0
    """
    levels = central_levels(coverage)
    check_flag(ratio, "ratio")
    probe = Probe.of(estimator, X, random_state)
    (n_rows, size), random = probe.predicted.shape, probe.random
    weights = check_weights(sample_weight, n_rows)
    everyone = _Arms(weights / weights.sum(), ratio)
    cells = _filled(probe)
    settings = _set(probe, cells, a, "a"), _set(probe, cells, b, "b")

    def at(rows: Integers | slice, network: Any = None) -> list[Any]:
        tables = ([own[rows] for own in each] for each in settings)
        return [probe.predictions(each, warns=True, network=network) for each in tables]

    rows: Integers | slice = slice(None)
    arms, both = everyone, at(rows)
    centre = everyone.between(*map(values_of, both))
    if n_rows > (most := int(np.clip(_MOST_VALUES // size, *_ROWS))):
        arms = _Arms(np.full(most, 1 / most), ratio)
        both = at(rows := random.choice(n_rows, most, p=everyone.weights))
    shares, networks = map(list, zip(*weighted_networks(estimator), strict=True))
    pairs: list[Any] = list(zip(*map(_of_networks, both), strict=True))
    if (lender := _lender(estimator, networks)) is not None:
        shares, networks, pairs = [*shares, 1e-300], [*networks, lender], [*pairs, at(rows, lender)]
    of_all = np.array(shares)
    is_corrected = np.array([can_weaken(fitted_model(each)) for each in networks])
    lent = of_all * (is_corrected | ~is_corrected.any())
    lent, errors = lent / lent.sum(), []
    for i in np.flatnonzero(lent):
        seed = random.randint(2**31)
        own = arms.drawn(pairs[i], _N_DRAWS, lambda seed=seed: np.random.RandomState(seed))
        own -= own.mean(axis=1, keepdims=True)
        if is_corrected[i]:
            shift, covariance = _correction(fitted_model(networks[i]), pairs[i], arms)
            own += random.multivariate_normal(0 * shift, covariance, _N_DRAWS, "ignore").T
            centre += lent[i] * shift
        errors.append(own)
    # A draw is one member's disagreement with the pool, plus one member's own error.
    means = np.array([arms.between(*map(values_of, pair)) for pair in pairs])
    draws = (means - of_all @ means)[random.choice(len(means), _N_DRAWS, p=of_all)]
    lenders = random.choice(len(errors), _N_DRAWS, p=lent[lent > 0])
    draws += np.array(errors)[lenders, :, np.arange(_N_DRAWS)]
    draws += centre - draws.mean(axis=0)
    if ratio:
        centre, draws = np.exp(centre), np.exp(draws)
    elif probe.is_of_classes:
        centre, draws = centre.clip(-1, 1), draws.clip(-1, 1)
    if size == 1 + probe.is_of_classes:
        centre, draws = centre[-1], draws[:, -1]
    low, high = np.quantile(draws, levels, axis=0)
    return _Contrast(mean=centre, std=draws.std(axis=0), low=low, high=high, draws=draws.T)


def _lender(estimator: Any, members: list[Any]) -> Any:
    """Return a network that a search keeps beside its pool, if only that can be corrected."""
    if preprocessing_steps(model := unwrapped(estimator)[0]):
        return None
    able = (each for each in (*members, best_network(model)) if can_weaken(fitted_model(each)))
    return None if (first := next(able, None)) in members else first


def _filled(probe: Probe) -> list[Any]:
    """Fill gaps from the rows as they are, or a treatment would move a confounder's stand-in."""
    model, steps = unwrapped(probe.estimator)
    completer = best_network(model).completer_
    if steps or preprocessing_steps(model) or not any(c.gaps().any() for c in probe.columns):
        return probe.cells()
    return replace(probe, columns=columns_of(completer.transform(probe.table))).cells()


def _set(probe: Probe, cells: list[Any], setting: Mapping[Any, Any], name: str) -> list[Any]:
    if not isinstance(setting, Mapping):
        raise TypeError(f"{name} must map columns to values, as {{'dose': 1}}; got {setting!r}.")
    cells, n_rows = list(cells), len(probe.predicted)
    for column, value in setting.items():
        own = list(value) if np.ndim(value) else [value] * n_rows
        if len(own) != n_rows:
            raise ValueError(
                f"{name}[{column!r}] has {len(own)} values. Pass one, or one for each of the "
                f"{n_rows} rows of X."
            )
        cells[position_of(column, probe.columns, f"In {name}, column")] = objects(own)
    return cells


@dataclass(frozen=True)
class _Arms:
    weights: Floats  # of the rows
    is_ratio: bool

    def between(self, a: Floats, b: Floats) -> Floats:
        """Turn (n, m, ...) predictions into the difference of their means, or of their logs."""
        means = np.array([np.tensordot(self.weights, each, axes=1) for each in (a, b)])
        if self.is_ratio and not (means > 0).all():
            raise ValueError(
                "ratio=True needs mean predictions that are surely positive, but they may be as "
                f"low as {means.min():.3g}. Use ratio=False, or a noise that keeps y positive."
            )
        return np.asarray(np.subtract(*(np.log(means) if self.is_ratio else means)))

    def drawn(self, pair: tuple[Any, Any], n_samples: int, source: Any) -> Floats:
        """Both arms get the same functions, each from its own `source()` of random numbers."""
        return self.between(*(at_rows.functions(n_samples, source()) for at_rows in pair))


def _of_networks(at_rows: Any) -> list[Any]:
    """Take a pool's predictions apart, in the order of `weighted_networks`."""
    if not hasattr(at_rows, "members"):
        return [at_rows]
    return [each for member in at_rows.members() for each in _of_networks(member)]


class _Axes(np.random.RandomState):
    """In place of normal draws: no step at all, and then a small one along each axis in turn."""

    def __init__(self, first: int) -> None:
        super().__init__(0)
        self.first = first

    def standard_normal(self, size: Any = None) -> Any:
        return _STEP * np.pad(np.eye(size[0] - 1, size[1], self.first), [(1, 0), (0, 0)])


def _correction(model: FittedModel, pair: tuple[Any, Any], arms: _Arms) -> tuple[Floats, Floats]:
    """Return how far a weak prior would move the contrast, and the covariance that it would add."""
    size, slopes = model.posterior.network.n_weights, []
    for own in row_slices(size, 1, _N_DRAWS):
        n_steps = len(range(size)[own])
        values = arms.drawn(pair, 1 + n_steps, lambda first=own.start: _Axes(first))
        slopes.append((values[:, 1:] - values[:, :1]) / _STEP)
    shift, weak = weakened(model, strong := np.hstack(slopes))
    # Calibration has stretched the draws, and that is no part of a step.
    likelihood = pair[0].likelihood
    stretch = (
        likelihood.covariance_scale**0.5 / likelihood.logit_scale
        if likelihood.is_categorical
        else pair[0].calibration.function_scale
    )
    sizes, axes = np.linalg.eigh(weak @ weak.T - strong @ strong.T)
    return shift / stretch, axes * sizes.clip(0) @ axes.T  # no draw can be taken back
