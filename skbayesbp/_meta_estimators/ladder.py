"""The search's own candidates: the linear model, kernels, and networks that err differently."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, inf
from typing import Any

from sklearn.base import clone, is_classifier

from skbayesbp._estimators.base import fitted_model
from skbayesbp._estimators.network import specification_of
from skbayesbp._meta_estimators.budget import Budget
from skbayesbp._meta_estimators.candidates import (
    Candidate,
    fit_candidates,
    fit_other_folds,
    held_out_table,
)
from skbayesbp._meta_estimators.comparability import check_normalized
from skbayesbp._meta_estimators.fitting import Fitter
from skbayesbp._meta_estimators.wrappers import best_network, has_one_minimum, layers, network_of
from skbayesbp._model.fitted import FittedModel

Settings = dict[str, Any]


def _network(
    sizes: tuple[int, ...], units: Any, prior: str = "layerwise", encoding: str = "linear"
) -> Settings:
    return {
        "hidden_layer_sizes": sizes,
        "activation": units,
        "prior": prior,
        "input_encoding": encoding,
    }


_SMOOTH, _KINKED = ("smooth_relu", "gaussian"), ("relu", "gaussian")
_LINEAR: Settings = {"hidden_layer_sizes": ()}
_NOISE_PROBE = _network((8,), _SMOOTH, "ard")
# In order of worth. The first is fitted whatever it costs.
_REGRESSORS = [
    _network((16, 16), _SMOOTH),
    _network((32,), _SMOOTH, "ard"),
    _network((16,), _SMOOTH, "ard", "piecewise"),
    _network((16, 16), "tanh", encoding="quantile"),
    _network((12, 12), "tanh", encoding="piecewise"),
]
_CLASSIFIERS = [
    _network((32,), _KINKED),
    _network((16,), "gaussian", encoding="piecewise"),
    _network((32,), _KINKED, encoding="quantile"),
    _network((16,), "gaussian", "ard"),
    _network((16, 16), _KINKED),
    _LINEAR | {"input_encoding": "piecewise"},
]
_KERNELS: list[Settings] = [
    {"kernel": metric, "input_encoding": "tempered"} for metric in ("euclidean", "cityblock")
]
_WIDE: Settings = {
    "hidden_layer_sizes": (128, 128, 128),
    "solver": "adam",
    "activation": "relu",
    "input_encoding": "tempered",
}
_MOST_INPUTS = 1000  # for those two kinds, which hold all their rows encoded
_FEWEST_ROWS_FOR_WIDE, _MOST_ROW_PASSES = 2000, 3e6
# On small tables, narrower networks predict as well, in a fraction of the time.
_ROWS_FOR_FULL_WIDTH, _FEW_WEIGHTS = 1000, 900
_FEWEST_ROWS_PER_UNIT, _FEWEST_UNITS = 5, 4
_CLEAR_LEAD = 0.05  # in evidence per row, for heavy tails to displace varying noise
_FULL = 0.8  # the share of its weights that the data determine, in a network that is too small
_GROWTH, _FEWEST_ROWS_PER_WEIGHT = 1.5, 3
_LEAST_GAIN = 0.005  # in held-out log density, for a wider network to justify the next
_WITHIN_REACH = 0.1  # of the best such density, likewise


def climb(
    estimator: Any, n_restarts: int, fitter: Fitter, seed: int
) -> tuple[list[Candidate], list[Candidate]]:
    """Fit each rung once, and the promising ones again. Return them all, and those to pool."""
    check_normalized([estimator])
    ladder = _Ladder(estimator, fitter, seed)
    if ladder.network.kernel is not None or ladder.network.solver != "lbfgs":
        raise ValueError(
            "With no param_grid, the search chooses kernel and solver itself. Leave them at "
            "their defaults, or pass a param_grid."
        )
    if ladder.is_on_a_basis:
        ladder.fit(ladder.planned(list(_bases(ladder.network))), "Bases")
        fitter.raise_if_nothing_fitted()
    else:
        ladder.fit(ladder.planned([_LINEAR]), "Linear model")
        fitter.raise_if_nothing_fitted()
        noise = ladder.choose_noise()
        ladder.try_other_kinds(noise)
        first, *others = _CLASSIFIERS if is_classifier(estimator) else _REGRESSORS
        ladder.try_out([ladder.to_scale(first) | noise], "Networks", n_certain=1)
        ladder.share_out_work()
        ladder.try_out([ladder.to_scale(each) | noise for each in others], "Networks")
        ladder.widen()

    # One of the user's splits, such as the earliest, may say little of the others.
    keeps_all = fitter.folds is not None and fitter.folds.splits is not None
    pooled = [each for each, weight in ladder.weights().items() if weight or keeps_all]
    fit_other_folds(pooled, fitter, seed)
    if ranked := [
        each for each in pooled if not has_one_minimum(each.estimator) and each.log_evidence > -inf
    ]:
        scores = ladder.scores()
        leader = max(ranked, key=lambda candidate: scores[candidate])
        n_more = len(ladder.budget.affordable([leader] * (n_restarts - len(leader.attempts))))
        fit_candidates([leader], len(leader.attempts) + n_more, fitter, seed, "Restarts")
    return ladder.candidates, pooled


class _Ladder:
    """The candidates so far. Parameters that the user has set stay as they are."""

    def __init__(self, estimator: Any, fitter: Fitter, seed: int) -> None:
        self.estimator, self.fitter, self.seed = estimator, fitter, seed
        *_, (self.prefix, self.network) = layers(estimator)
        self.is_on_a_basis = not hasattr(self.network, "hidden_layer_sizes")
        self.candidates: list[Candidate] = []
        self.budget = Budget(self.candidates)

    @property
    def fitted(self) -> list[Candidate]:
        return [each for each in self.candidates if each.fits]

    def scores(self) -> dict[Candidate, float]:
        """Return how well each predicts, in nats per row: on held-out rows, if there are any."""
        if self.fitter.folds is None:
            return {each: each.combined_score for each in self.fitted}
        return dict(zip(self.fitted, held_out_table(self.fitted).mean_log_densities(), strict=True))

    def weights(self) -> dict[Candidate, float]:
        """Return the weights that the rows held out so far would give."""
        if self.fitter.folds is None:
            return dict.fromkeys(self.fitted, 1 / len(self.fitted))
        return dict(zip(self.fitted, held_out_table(self.fitted).weights(), strict=True))

    @property
    def n_rows(self) -> float:
        return float(self.candidates[0].best_fit.member.scores.counts.sum())

    def planned(self, settings: list[Settings]) -> list[Candidate]:
        """Return the candidates for `settings` that differ from all before them."""
        seen, new = [candidate.params for candidate in self.candidates], []
        for candidate in map(self._candidate, settings):
            if candidate.params not in seen:
                seen.append(candidate.params)
                new.append(candidate)
        return new

    def fit(self, new: list[Candidate], label: str) -> list[Candidate]:
        fit_candidates(new, 1, self.fitter, self.seed, label)
        self.candidates.extend(new)
        return new

    def try_out(self, settings: list[Settings], label: str, n_certain: int = 0) -> list[Candidate]:
        new = self.planned([self._within_rows(each) for each in settings])
        return self.fit(self.budget.affordable(new, n_certain), label)

    def try_other_kinds(self, noise: Settings) -> None:
        """Only held-out rows can weigh kernels and wide networks, which have no evidence."""
        model = fitted_model(best_network(self.candidates[0].best_fit.model))
        folds, encoding, n_rows = self.fitter.folds, model.inputs.encoding, model.n_distinct_rows
        if folds is None or encoding.n_inputs > _MOST_INPUTS:
            return
        # They cannot carry a trend forward, and random folds would not show that.
        if encoding.schema.clocks and folds.splits is None:
            return
        varying = {"noise": "heteroscedastic"} if noise else {}
        kinds = [each | varying for each in _KERNELS if "y_std" not in self.fitter.fit_params]
        if n_rows >= _FEWEST_ROWS_FOR_WIDE:
            n_rounds = min(self.network.max_iter, ceil(_MOST_ROW_PASSES / n_rows))
            kinds.append(_WIDE | noise | {"max_iter": n_rounds})
        kept = (each for each in kinds if self._allows(each))
        params = ({self.prefix + name: v for name, v in each.items()} for each in kept)
        self.fit([Candidate.of(self.estimator, each) for each in params], "Other kinds")

    def share_out_work(self) -> None:
        """Spend on small networks in proportion to what the first ones add to the pool."""
        share = sum(weight for each, weight in self.weights().items() if each.log_evidence > -inf)
        self.budget = replace(self.budget, share=min(2 * share, 1.0))

    def choose_noise(self) -> Settings:
        """Fit the cheap candidates, and return the noise for the others."""
        cheap: list[Settings] = [_LINEAR | {"prior": "ard"}]
        noises = ("heteroscedastic", "student_t")
        # A known noise rules out the first, and a log target the second: the noise then stays.
        if not all(self._may_set("noise", name) for name in noises):
            self.try_out(cheap, "Small models")
            return {}
        cheap += [_NOISE_PROBE | {"noise": name} for name in noises]
        fitted = (each for each in self.try_out(cheap, "Small models") if each.fits)
        by_noise = {network_of(each.estimator).noise: each for each in fitted}
        if by_noise.keys() >= set(noises):
            heavy = by_noise["student_t"]
            rival = max(each.log_evidence for each in self.candidates if each is not heavy)
            if heavy.log_evidence > rival + _CLEAR_LEAD * self.n_rows:
                return {"noise": "student_t"}
        return {"noise": "heteroscedastic"}

    def widen(self) -> None:
        """Grow the most promising network that has run out of weights, while that pays."""
        scores = self.scores()
        last = max(filter(_is_full, scores), key=lambda each: scores[each], default=None)
        while last is not None:
            settings = {name.removeprefix(self.prefix): v for name, v in last.params.items()}
            wider = self.try_out([_resized(settings, _GROWTH)], "Wider")
            scores = self.scores()
            least = max(scores[last] + _LEAST_GAIN, max(scores.values()) - _WITHIN_REACH)
            last = next((c for c in wider if scores.get(c, -inf) > least and _is_full(c)), None)

    def to_scale(self, settings: Settings) -> Settings:
        """Narrow a network for a small table, by half at most."""
        n_weights = self.budget.n_weights(self._candidate(settings))
        enough = max(_FEW_WEIGHTS, self.n_rows / 2)
        share = min(self.n_rows / _ROWS_FOR_FULL_WIDTH, enough / n_weights, 1.0)
        return _resized(settings, max(share, 0.5))

    def _candidate(self, settings: Settings) -> Candidate:
        params = {self.prefix + name: v for name, v in settings.items() if self._may_set(name, v)}
        return Candidate.of(self.estimator, params)

    def _within_rows(self, settings: Settings) -> Settings:
        n_units = max(sum(settings["hidden_layer_sizes"]), 1)
        return _resized(settings, min(1.0, self.n_rows / (_FEWEST_ROWS_PER_UNIT * n_units)))

    def _may_set(self, name: str, value: Any) -> bool:
        if name == "hidden_layer_sizes" or self.is_on_a_basis:
            return True
        if name == "prior" and self.network.prior_precision is not None:
            return False
        return self._allows(_LINEAR | {name: value})

    def _allows(self, settings: Settings) -> bool:
        """Whether `settings` override none of the user's choices, and go with them all."""
        defaults = type(self.network)().get_params()
        names = settings.keys() - {"hidden_layer_sizes", "max_iter"}
        if any(n not in defaults or getattr(self.network, n) != defaults[n] for n in names):
            return False
        try:
            specification_of(clone(self.network).set_params(**settings))
        except ValueError:
            return False
        return True


def _resized(settings: Settings, factor: float) -> Settings:
    sizes = (max(int(factor * width), _FEWEST_UNITS) for width in settings["hidden_layer_sizes"])
    return settings | {"hidden_layer_sizes": tuple(sizes)}


def _is_full(candidate: Candidate) -> bool:
    model = fitted_model(best_network(candidate.best_fit.model))
    if not isinstance(model, FittedModel):
        return False
    size, may_grow = model.posterior.network.n_entries, model.posterior.network.has_hidden_layers
    has_rows = model.n_distinct_rows > _FEWEST_ROWS_PER_WEIGHT * size
    return bool(may_grow and has_rows and model.n_determined_in_layers > _FULL * size)


def _bases(network: Any) -> Iterator[Settings]:
    """Try the named bases and two priors, unless the user has chosen them."""
    default = type(network)()
    bases: list[Settings] = [{}]
    if isinstance(network.basis, str) and network.basis == default.basis:
        bases = [{"basis": name} for name in ("radial", "spline", "legendre", "polynomial")]
    yield from bases
    if network.prior == default.prior and network.prior_precision is None and not network.prune:
        yield from (basis | {"prior": prior} for prior in ("ard", "smoothness") for basis in bases)
