"""Checks of parameters and arguments, with errors that name the cause and the fix."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array, check_random_state, check_scalar

from skbayesbp._core.backend import Floats

Seed = int | np.random.RandomState | np.random.Generator | None


def random_state_of(seed: Seed) -> np.random.RandomState:
    random: np.random.RandomState = check_random_state(
        np.random.RandomState(seed.bit_generator) if isinstance(seed, np.random.Generator) else seed
    )
    return random


@contextmanager
def all_or_nothing(estimator: object) -> Iterator[None]:
    """Leave `estimator` as it was if the block fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def check_option(value: object, name: str, options: Collection[str | None]) -> None:
    if not (isinstance(value, str | None) and value in options):
        raise ValueError(f"{name} must be one of {list(options)}; got {value!r}.")


def check_flag(value: object, name: str) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}.")


def check_positive(value: Any, name: str, below: float = np.inf) -> None:
    check_scalar(value, name, Real)
    if not 0 < value < below:  # unlike check_scalar's bounds, this also refuses NaN
        raise ValueError(f"{name} must be above 0 and below {below}; got {value!r}.")


def check_layer_sizes(sizes: Any) -> tuple[int, ...]:
    layers = tuple(sizes) if np.iterable(sizes) else (sizes,)
    if not all(isinstance(size, Integral) and int(size) > 0 for size in layers):
        raise ValueError(
            "hidden_layer_sizes must hold positive integers, such as (50,) or (16, 16), or "
            f"be () for a linear model; got {sizes!r}."
        )
    return tuple(map(int, layers))


def check_skips(connections: Any, n_hidden: int) -> frozenset[tuple[int, int]]:
    """Return the (from, to) layers that `direct_connections` joins, besides neighbours."""
    n_layers = n_hidden + 2
    possible = frozenset((a, b) for b in range(n_layers) for a in range(b - 1))
    if isinstance(connections, bool | np.bool_):
        return possible & {(0, n_layers - 1)} if connections else frozenset()
    if isinstance(connections, str) and connections == "all":
        return possible
    with suppress(TypeError, ValueError, IndexError):
        layers = range(n_layers)
        if (pairs := frozenset((layers[a], layers[b]) for a, b in connections)) <= possible:
            return pairs
    raise ValueError(
        "direct_connections must be True, False, 'all', or a list of (from, to) layers that each "
        f"skip at least one, with the inputs as 0 and the outputs as {n_layers - 1} or -1; got "
        f"{connections!r}."
    )


def as_numbers(values: ArrayLike, name: str) -> Floats:
    """Return a number or an array of numbers as float64, and refuse gaps."""
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a number or an array of numbers: {error}") from error
    if np.isnan(numbers).any() or np.ma.is_masked(values):
        raise ValueError(f"{name} must be finite, but holds NaN or another missing value.")
    return numbers


def check_magnitudes(values: ArrayLike, name: str, *, allow_zero: bool) -> Floats:
    """Return `as_numbers`, and refuse any that are infinite or negative."""
    numbers = as_numbers(values, name)
    valid = np.isfinite(numbers) & ((numbers >= 0) if allow_zero else (numbers > 0))
    if not valid.all():
        sign = "not negative" if allow_zero else "positive"
        raise ValueError(f"{name} must be finite and {sign}; found {numbers[~valid].flat[0]}.")
    return numbers


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Return one weight per row."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_magnitudes(sample_weight, "sample_weight", allow_zero=True)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight must have shape ({n_rows},); got {weights.shape}.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one must be positive.")
    return weights * np.ones(n_rows)


def is_missing(value: Any) -> bool:
    """Whether `value` is None, NaN, NaT, pandas.NA or blank text."""
    if isinstance(value, str):
        return not value.strip()
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value
        return True


def target_gaps(y: Any) -> NDArray[np.bool_] | None:
    """Return (n, m) flags, before NumPy can turn a NaN among strings into "nan"."""
    if isinstance(y, np.ma.MaskedArray):  # scikit-learn would read the values under the mask
        y = np.ma.filled(y.astype(object), np.nan)
    cells = np.asarray(y, dtype=None if hasattr(y, "__array__") else object)
    if cells.dtype.kind not in "fOmM" or not cells.ndim or not cells.size:
        return None
    gaps = list(map(is_missing, cells.flat)) if cells.dtype == object else np.isnan(cells)
    return np.reshape(gaps, (len(cells), -1))


def check_targets_present(y: Any) -> None:
    if (gaps := target_gaps(y)) is not None and (n_missing := np.count_nonzero(gaps.any(axis=1))):
        raise ValueError(
            f"Input y contains NaN or another missing value in {n_missing} of {len(gaps)} rows. "
            "Drop those rows from X and y: for example, with frame.dropna(subset=[target]), or "
            "keep = ~numpy.isnan(y) and then fit(X[keep], y[keep])."
        )


def check_real_targets(y: ArrayLike, shape: tuple[int, ...] | None = None) -> Floats:
    """Return finite targets as an (n, m) array, of `shape` if that is given."""
    check_targets_present(y)
    try:
        targets: Floats = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    except ValueError as error:
        if "could not convert string" not in str(error):
            raise
        raise ValueError(
            f"y holds text: {error}. Convert it to numbers, or use a classifier if it holds labels."
        ) from None
    targets = targets.reshape(len(targets), -1)
    if shape is not None and targets.shape != shape:
        raise ValueError(
            f"y has {len(targets)} rows and {targets.shape[1]} columns, but X has {shape[0]} "
            f"rows and the model has {shape[1]} outputs."
        )
    return targets


def check_y_std(y_std: ArrayLike | None, shape: tuple[int, ...]) -> Floats:
    """Return measurement errors in the targets' (n, m) `shape`; zeros if there are none."""
    errors = check_magnitudes(0.0 if y_std is None else y_std, "y_std", allow_zero=True)
    if errors.shape not in ((), shape[:1], (shape[0], 1), shape):
        raise ValueError(
            f"y_std must be a number, or have shape ({shape[0]},) or {shape}; got {errors.shape}."
        )
    return np.broadcast_to(errors[:, None] if errors.ndim == 1 else errors, shape)


def check_exposure(exposure: ArrayLike | None, n_rows: int) -> Floats | None:
    """Return (n, 1) exposures, if there are any."""
    if exposure is None:
        return None
    values = as_numbers(exposure, "exposure")
    if np.asarray(exposure).dtype.kind in "mM":
        raise ValueError(
            "exposure holds times, whose unit is not plain. Pass numbers, such as "
            "exposure / pandas.Timedelta(days=365.25)."
        )
    if values.shape not in ((), (n_rows,), (n_rows, 1)):
        raise ValueError(
            f"exposure must be a number, or have shape ({n_rows},); got {values.shape}."
        )
    values = values.reshape(-1, 1) * np.ones((n_rows, 1))
    if len(bad := np.flatnonzero(~(np.isfinite(values) & (values > 0)))):
        raise ValueError(
            f"exposure must be finite and positive, but is {values[bad[0], 0]:g} in row {bad[0]} "
            f"({len(bad):,} rows in all). Drop rows with no exposure, and pass the exposure "
            "itself, not its logarithm."
        )
    return values


def check_censoring(censored: ArrayLike | None, shape: tuple[int, ...]) -> Floats | None:
    """Return the sides in the targets' (n, m) `shape`, or None if every value is observed."""
    if censored is None:
        return None
    sides = as_numbers(censored, "censored")
    sides = sides if sides.ndim else np.full(shape, sides)
    if sides.shape not in (shape[:1], (shape[0], 1), shape):
        raise ValueError(f"censored must have shape ({shape[0]},) or {shape}; got {sides.shape}.")
    if (is_bad := ~np.isin(sides, (-1, 0, 1))).any():
        raise ValueError(
            "censored must be 0 where y is observed, 1 or True where the true value is above y, "
            f"and -1 where it is below; found {sides[is_bad][0]:g}."
        )
    return sides.reshape(shape[0], -1) * np.ones(shape) if sides.any() else None


def checked_output(output: int, size: int) -> int:
    return int(check_scalar(output, "output", Integral, min_val=-size, max_val=size - 1))


def central_levels(coverage: float) -> list[float]:
    """Return the quantile levels at the ends of a central interval."""
    check_positive(coverage, "coverage", below=1)
    return [(1 - coverage) / 2, (1 + coverage) / 2]


def check_quantiles(quantiles: ArrayLike) -> Floats:
    levels = np.atleast_1d(check_magnitudes(quantiles, "quantiles", allow_zero=False))
    if levels.ndim != 1 or not levels.size or (levels >= 1).any():
        raise ValueError(
            f"quantiles must be a list of levels between 0 and 1, such as [0.05, 0.5, 0.95]; "
            f"got {quantiles!r}."
        )
    return levels
