"""The transformer that fills gaps, or lists the ways in which they might be filled."""

from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch, Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.user_warnings import Warn, warn_user
from skbayesbp._core.validation import (
    Seed,
    all_or_nothing,
    check_option,
    check_weights,
    random_state_of,
)
from skbayesbp._estimators.saved import SavedEstimator
from skbayesbp._inputs.completion.input_model import METHODS, InputModel
from skbayesbp._inputs.pipeline import TrainingTable
from skbayesbp._inputs.tables import CategoricalFeatures, Table, as_table, learn_schema
from skbayesbp._inputs.tables.cells import Cells
from skbayesbp._inputs.tables.columns import columns_of
from skbayesbp._inputs.tables.filling import with_cells
from skbayesbp._inputs.tables.findings import Findings
from skbayesbp._inputs.tables.learning import with_ranges
from skbayesbp._inputs.tables.levels import MOST_DUMMIES
from skbayesbp._partitions.predictions import on_gathered_rows

_MOST_COMPLETIONS = 2**20


class MissingValueCompleter(OneToOneFeatureMixin, TransformerMixin, SavedEstimator):  # type: ignore[misc]
    """A model of the inputs, which fills the gaps in a table of numbers and categories.

    The estimators of this package use one inside, to train and predict on all the plausible
    completions of a row. As a step in a Pipeline, it gives one expected completion instead.
    NaN, None, pandas.NA, blank text and masked entries are gaps.

    Parameters
    ----------
    method : {"auto", "mean", "gaussian", "mixture"}, default="auto"
        "mean" fills in each column's mean or mode. "gaussian" conditions on the rest of the
        row, through the correlations between all columns, numeric or not. "mixture" does so
        within clusters, whose number it chooses on held-out rows; it suits skewed, discrete
        and clustered data. "auto" is "mixture", or the cheaper "gaussian" if the training
        rows have no gaps, or "mean" above 1,000 numeric columns and dummies.
    n_completions : int, default=None
        The most completions of one row. Too few make a network's noise level too high. None
        means 64, or as few as 4 if there are more than about 30,000 incomplete training rows.
    categorical_features : "from_dtype" or array-like, default="from_dtype"
        Categories, booleans, and text that spells no numbers or times are categorical. A list of
        names, of positions or of one boolean per column adds others, such as integer codes.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the clusters and the draws, which are then fixed.

    Attributes
    ----------
    categories_ : list of (ndarray or None)
        The levels of each column, as numbers, booleans or text; None for a numeric column.
    n_clusters_ : int
        The number of clusters; 0 for "mean".
    n_completions_ : int
        The most completions of one row.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` had string column names.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import MissingValueCompleter
    >>> x = np.linspace(0, 1, 200)
    >>> completer = MissingValueCompleter(random_state=0).fit(np.column_stack([x, 10 * x]))
    >>> completer.transform([[0.8, np.nan]]).round()
    array([[1., 8.]])
    >>> completer.complete([[0.8, np.nan], [0.1, 1.0]]).table.shape
    (65, 2)
    """

    _fitted_names = (
        *SavedEstimator._fitted_names,
        *("_schema", "categories_", "n_clusters_", "n_completions_"),
    )

    def __init__(
        self,
        *,
        method: str = "auto",
        n_completions: int | None = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        random_state: Seed = None,
    ) -> None:
        self.method = method
        self.n_completions = n_completions
        self.categorical_features = categorical_features
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @on_gathered_rows
    def fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> "MissingValueCompleter":
        """Fit the model of the inputs, to complete and incomplete rows alike.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Inputs.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row was seen.

        Returns
        -------
        self : MissingValueCompleter
            The fitted completer.
        """
        table = as_table(X, sparse=False)
        self._fit_table(table, check_weights(sample_weight, len(table)), warn_user, np.inf)
        return self

    def _fit_table(self, table: Table, weights: Floats, warn: Warn, most_levels: float) -> Cells:
        """Fit, and return the cells. Columns of over `most_levels` are left out of the model."""
        with all_or_nothing(self):
            check_option(self.method, "method", METHODS)
            if self.n_completions is not None:
                check_scalar(self.n_completions, "n_completions", Integral, min_val=1)
                if self.n_completions > _MOST_COMPLETIONS:
                    raise ValueError(
                        f"n_completions={self.n_completions:,} is over the limit of "
                        f"{_MOST_COMPLETIONS:,}. Leave it at None: 64 are usually enough."
                    )
            validate_data(self, table, skip_check_array=True)
            findings = Findings()
            schema, values = learn_schema(table, self.categorical_features, weights, findings)
            findings.report(warn)
            self._schema = schema
            self._model = model = InputModel.fit(
                values,
                weights,
                schema,
                most_levels=most_levels,
                method=self.method,
                n_completions=self.n_completions,
                seed=int(random_state_of(self.random_state).randint(2**31)),
            )
            self.categories_ = [
                np.fromiter(schema.levels[j], dtype=object) if j in schema.levels else None
                for j in range(values.shape[1])
            ]
            self.n_clusters_ = 0 if model.clusters is None else len(model.clusters.shares)
            self.n_completions_ = len(model.uniforms)
        return values

    def transform(self, X: ArrayLike) -> Any:
        """Fill each gap with its conditional mean, or with its most probable level.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Inputs.

        Returns
        -------
        filled : ndarray or DataFrame of shape (n_samples, n_features)
            A copy of `X`; a frame, if the columns had names in training.
            Observed values stay, even levels that were not
            seen in training. A column that was empty in training is filled with zeros.
        """
        table = as_table(X, sparse=False, names=getattr(self, "feature_names_in_", ()))
        values = self._read(table)[:]
        filled = self._decoded(table, np.arange(len(values)), self._model.expected(values))
        # A frame's names must be those that `get_feature_names_out` reports.
        return filled if hasattr(self, "feature_names_in_") else np.asarray(filled)

    def complete(self, X: ArrayLike) -> Bunch:
        """List weighted completions of each row; a complete row has one.

        A row that lacks only levels, in at most `n_completions_` combinations, gets all of
        them with their probabilities. Any other gets equally weighted, quasi-random draws.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Inputs.

        Returns
        -------
        completions : sklearn.utils.Bunch
            `table` is like `X`, with one row per completion. `rows` holds the
            position in `X` of each, in rising order, and `weights` their probabilities,
            which sum to one for each row of `X`.
        """
        table = as_table(X, sparse=False, names=getattr(self, "feature_names_in_", ()))
        values = self._read(table)[:]
        completed, segments = self._model.complete(values)
        rows = segments.repeat(np.arange(len(values)))
        return Bunch(
            table=self._decoded(table, rows, completed), rows=rows, weights=segments.weights
        )

    def _read(
        self, table: Table, used: NDArray[np.bool_] | None = None, warn: Warn = warn_user
    ) -> Cells:
        check_is_fitted(self)
        validate_data(self, table, reset=False, skip_check_array=True)
        values = self._schema.read(table, findings := Findings(), used)
        findings.report(warn)
        return values

    def _decoded(self, table: Table, rows: Integers, completed: Floats) -> Table:
        new_cells: dict[int, NDArray[Any]] = {}
        for j, (column, levels) in enumerate(zip(columns_of(table), self.categories_, strict=True)):
            cells = completed[column.gaps()[rows], j]
            if len(cells) and j in self._schema.clocks:
                new_cells[j] = self._schema.clocks[j].values(cells, with_zone=True)
            elif len(cells):
                new_cells[j] = cells if levels is None else levels[cells.astype(int)]
        return with_cells(table, rows, new_cells)


Completer: TypeAlias = str | MissingValueCompleter | FrozenEstimator | None


def read_training_table(
    table: Table,
    weights: Floats,
    completer: Completer,
    categorical: CategoricalFeatures,
    warn: Warn,
    shared: FrozenEstimator | None = None,
) -> tuple[MissingValueCompleter | None, TrainingTable]:
    """Return the fitted completer that a network's parameters ask for, and the table as read.

    `shared` is that completer, if a pool has already fitted it to this table.
    """
    findings = Findings()
    if shared is not None:
        fitted = shared.estimator
        return fitted, TrainingTable(
            fitted._schema, fitted._read(table, weights > 0), fitted._model
        )
    if completer is None:
        schema, cells = learn_schema(table, categorical, weights, findings)
        schema.refuse_gaps(cells, findings)
        findings.report(warn)
        return None, TrainingTable(schema, cells, None)
    if isinstance(completer, FrozenEstimator):
        fitted = _checked(completer.estimator)
        cells = fitted._read(table, weights > 0, warn)
        schema = with_ranges(fitted._schema, table, cells, weights, findings)
        findings.report(warn)
    else:
        is_auto = isinstance(completer, str) and completer in ("auto", "expected")
        fitted = MissingValueCompleter() if is_auto else clone(_checked(completer))
        if not (isinstance(categorical, str) and categorical == "from_dtype"):
            fitted.set_params(categorical_features=categorical)
        # Fits that differ in their seed must explain the same completions, to be comparable.
        if fitted.random_state is None:
            fitted.set_params(random_state=0)
        cells = fitted._fit_table(table, weights, warn, MOST_DUMMIES)
        schema = fitted._schema
    return fitted, TrainingTable(schema, cells, fitted._model)


def _checked(completer: Any) -> MissingValueCompleter:
    if not isinstance(completer, MissingValueCompleter):
        raise ValueError(
            "completer must be 'auto', 'expected', None, a MissingValueCompleter, or a fitted one "
            f"in a FrozenEstimator; got {completer!r}. Put other imputers in a Pipeline."
        )
    return completer
