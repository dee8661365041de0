"""The public face of a law, with the methods of SciPy's frozen distributions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._core.memory import require_memory
from skbayesbp._core.validation import Seed, as_numbers, random_state_of
from skbayesbp.distributions import _numerics
from skbayesbp.distributions._law import Law

_VALUES_PER_CHUNK = 2**15  # each may spread over many completions and members


class Distribution:
    """The distribution of a new observation at each of some rows, in the units of y.

    `predict_distribution` makes one; it has no public constructor. It acts like an array of
    shape (n_samples,), or (n_samples, n_outputs) if there are several targets: arguments
    broadcast against that `shape`, and an index, a slice or a mask selects rows. Only `rvs`
    takes a row's targets jointly.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbayesbp import BayesianMLPRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> distribution = BayesianMLPRegressor(()).fit(X, y).predict_distribution(X[:3])
    >>> distribution.sf(200).round(1)
    array([0.5, 0. , 0.3])
    >>> distribution.ppf([[0.1], [0.9]]).shape
    (2, 3)
    >>> print(distribution[0].median().round())
    203.0
    """

    def __init__(self, law: Law, rows: Integers | None = None) -> None:
        self._law = law
        n_rows, self._n_targets = law.mean.shape
        self._rows = np.arange(n_rows) if rows is None else np.asarray(rows)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `mean`."""
        return self._rows.shape + ((self._n_targets,) if self._n_targets > 1 else ())

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Any) -> "Distribution":
        return Distribution(self._law, self._rows[rows])

    def __iter__(self) -> Iterator["Distribution"]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        kind = "discrete" if self._law.is_discrete else "continuous"
        if self._law.atoms and not self._law.is_discrete:
            kind += f" with masses at {list(self._law.atoms)}"
        return f"<Distribution: {kind}, of shape {self.shape}>"

    def mean(self) -> Floats:
        """Return the means, which are what `predict` gives."""
        return np.take(self._law.mean, self._cells)

    def var(self) -> Floats:
        """Return the variances, noise included."""
        return np.take(np.sum(self._law.variances, axis=0), self._cells)

    def std(self) -> Floats:
        """Return the standard deviations, noise included."""
        return np.sqrt(self.var())

    def median(self) -> Floats:
        """Return the medians."""
        return self.ppf(0.5)

    def support(self) -> tuple[Floats, Floats]:
        """Return the lowest and the highest possible values, which may be infinite."""
        return self.ppf(0), self.ppf(1)

    def pdf(self, y: ArrayLike) -> Floats:
        """Return the density at `y`; at a count or a point mass, the probability."""
        return np.exp(self.logpdf(y))

    def logpdf(self, y: ArrayLike) -> Floats:
        """Return the log density at `y`; at a count or a point mass, the log probability."""
        with np.errstate(over="ignore"):  # so far out, the answer is -inf
            return self._apply(self._law.log_density, as_numbers(y, "y"))

    def cdf(self, y: ArrayLike) -> Floats:
        """Return the probability of at most `y`."""
        return self._apply(partial(self._law.tail, side=-1), as_numbers(y, "y")).clip(0, 1)

    def sf(self, y: ArrayLike) -> Floats:
        """Return the probability of more than `y`, which stays precise where it is small."""
        return self._apply(partial(self._law.tail, side=1), as_numbers(y, "y")).clip(0, 1)

    def logcdf(self, y: ArrayLike) -> Floats:
        """Return the logarithm of `cdf`, also where that rounds to 0 or to 1."""
        return self._apply(partial(_numerics.log_tail, self._law, side=-1), as_numbers(y, "y"))

    def logsf(self, y: ArrayLike) -> Floats:
        """Return the logarithm of `sf`, also where that rounds to 0 or to 1."""
        return self._apply(partial(_numerics.log_tail, self._law, side=1), as_numbers(y, "y"))

    def isf(self, q: ArrayLike) -> Floats:
        """Return the least values at which `sf` falls to `q`, which may be far below 1e-16."""
        from_above = partial(_numerics.quantiles, self._law, from_above=True)
        return self._apply(from_above, _probabilities(q, "q"))

    def ppf(self, q: ArrayLike) -> Floats:
        """Return the least values at which `cdf` reaches `q`; at 0 and 1, the support's ends."""
        return self._apply(partial(_numerics.quantiles, self._law), _probabilities(q, "q"))

    def interval(self, confidence: ArrayLike) -> tuple[Floats, Floats]:
        """Return the lower and the upper ends of the central intervals of that probability.

        An interval includes its ends. If they have a mass, it holds more than was asked.
        """
        inside = _probabilities(confidence, "confidence")
        return self.ppf((1 - inside) / 2), self.ppf((1 + inside) / 2)

    def crps(self, y: ArrayLike) -> Floats:
        """Return the continuous ranked probability score at `y`; lower is better."""
        values = as_numbers(y, "y")
        if np.isinf(values).any():
            raise ValueError("y must be finite, for its CRPS to be.")
        return self._apply(partial(_numerics.crps, self._law), values, cost=128)

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Floats:
        """Draw new observations, independently at each row; `sample_y` draws rows jointly.

        Parameters
        ----------
        size : int or tuple of int, default=None
            An integer is the number of draws at each row, which then run along a new first
            axis. A tuple is the shape of the whole result, and has to end in `shape`.
        random_state : int, RandomState, Generator or None, default=None
            Seeds the draws.

        Returns
        -------
        draws : ndarray
            By default, one for each row.
        """
        whole = np.broadcast_shapes(() if size is None else size)  # which checks the numbers
        if not np.iterable(size):
            whole += self.shape
        n_leading = len(whole) - len(self.shape)
        if whole[n_leading:] != self.shape:
            raise ValueError(f"size must be an integer, or end in {self.shape}; got {size!r}.")
        rows = np.broadcast_to(self._rows, whole[:n_leading] + self._rows.shape)
        return self._law.draw(rows.ravel(), random_state_of(random_state)).reshape(whole)[()]

    @property
    def _cells(self) -> Integers:
        cells = self._n_targets * self._rows[..., None] + np.arange(self._n_targets)
        return np.reshape(cells, self.shape)

    def _apply(
        self, function: Callable[[Floats, Integers], Floats], values: Floats, cost: int = 1
    ) -> Floats:
        try:
            values, cells = np.broadcast_arrays(values, self._cells)
        except ValueError:
            raise ValueError(
                f"An argument of shape {values.shape} does not broadcast against the rows, "
                f"{self.shape}. Give one value for all, one for each, or several for all along "
                f"a new first axis, as values.reshape{(-1, *[1] * len(self.shape))} does."
            ) from None
        require_memory(
            3 * values.size,
            f"Computing {values.size:,} values",
            "Ask for fewer rows or quantiles at a time.",
        )
        results, values, cells = np.empty(values.shape), values.ravel(), cells.ravel()
        for part in row_slices(len(cells), cost, _VALUES_PER_CHUNK):
            results.flat[part] = function(values[part], cells[part])
        return results[()]


def _probabilities(values: ArrayLike, name: str) -> Floats:
    numbers = as_numbers(values, name)
    if (outside := (numbers < 0) | (numbers > 1)).any():
        raise ValueError(f"{name} must lie between 0 and 1; got {numbers[outside].flat[0]}.")
    return numbers
