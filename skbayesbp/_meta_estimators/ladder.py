"""The search's own candidates: the linear model, networks that err differently, and wider ones."""

from collections.abc import Iterator
from math import inf
from typing import Any

from sklearn.base import clone, is_classifier

from skbayesbp._estimators.base import fitted_model
from skbayesbp._estimators.network import specification_of
from skbayesbp._meta_estimators.budget import Budget
from skbayesbp._meta_estimators.candidates import Candidate, best_predictor, fit_candidates
from skbayesbp._meta_estimators.comparability import check_normalized
from skbayesbp._meta_estimators.fitting import Fitter
from skbayesbp._meta_estimators.wrappers import best_network, layers, network_of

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
# On small tables, narrower networks predict as well, in a fraction of the time.
_ROWS_FOR_FULL_WIDTH, _FEW_WEIGHTS = 1000, 900
_FEWEST_ROWS_PER_UNIT, _FEWEST_UNITS = 5, 4
_CLEAR_LEAD = 0.05  # in evidence per row, for heavy tails to displace varying noise
# A network whose evidence trails the linear model's by this much per row, and in all, has fitted
# the noise. Leave-one-out cannot tell, since the hidden units remember the row that is left out.
_DEFICIT_PER_ROW, _LEAST_DEFICIT = 0.15, 50.0
_FULL = 0.8  # the share of its weights that the data determine, in a network that is too small
_GROWTH, _FEWEST_ROWS_PER_WEIGHT = 1.5, 3
_LEAST_GAIN = 0.005  # in expected log density, for a wider network to justify the next
_WITHIN_REACH = 0.1  # of the best such density, likewise


def climb(estimator: Any, n_restarts: int, fitter: Fitter, seed: int) -> list[Candidate]:
    """Fit each rung once, and restart only the most promising."""
    check_normalized([estimator])
    ladder = _Ladder(estimator, fitter, seed)
    if ladder.is_on_a_basis:
        ladder.fit(ladder.planned(list(_bases(ladder.network))), "Bases")
        fitter.raise_if_nothing_fitted()
        return ladder.candidates

    ladder.fit(ladder.planned([_LINEAR]), "Linear model")
    fitter.raise_if_nothing_fitted()
    noise = ladder.choose_noise()
    networks = _CLASSIFIERS if is_classifier(estimator) else _REGRESSORS
    ladder.try_out([ladder.to_scale(each) | noise for each in networks], "Networks", n_certain=1)
    ladder.widen()
    leader = best_predictor(ladder.pooled)
    n_more = len(ladder.budget.affordable([leader] * (n_restarts - 1)))
    fit_candidates([leader], 1 + n_more, fitter, seed, "Restarts")
    return ladder.candidates


class _Ladder:
    """The candidates so far. Parameters that the user has set stay as they are."""

    def __init__(self, estimator: Any, fitter: Fitter, seed: int) -> None:
        self.estimator, self.fitter, self.seed = estimator, fitter, seed
        *_, (self.prefix, self.network) = layers(estimator)
        self.is_on_a_basis = not hasattr(self.network, "hidden_layer_sizes")
        self.candidates: list[Candidate] = []
        self.budget = Budget(self.candidates)

    @property
    def pooled(self) -> list[Candidate]:
        return [each for each in self.candidates if each.trusted_fits]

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
        linear = self.candidates[0]
        for candidate in new:
            candidate.least_evidence = linear.log_evidence - max(
                _DEFICIT_PER_ROW * self.n_rows, _LEAST_DEFICIT
            )
        return self.fit(self.budget.affordable(new, n_certain), label)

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
            varying, heavy = (by_noise[name] for name in noises)
            rival = max(each.log_evidence for each in self.candidates if each is not heavy)
            if heavy.log_evidence > rival + _CLEAR_LEAD * self.n_rows:
                # Varying noise explains each outlier by a bump of its own, and fools
                # leave-one-out in doing so.
                varying.least_evidence = inf
                return {"noise": "student_t"}
        return {"noise": "heteroscedastic"}

    def widen(self) -> None:
        """Grow the most promising network that has run out of weights, while that pays."""
        full = [candidate for candidate in self.pooled if _is_full(candidate)]
        last = max(full, key=lambda candidate: candidate.expected_log_density, default=None)
        while last is not None:
            settings = {name.removeprefix(self.prefix): v for name, v in last.params.items()}
            wider = self.try_out([_resized(settings, _GROWTH)], "Wider")
            lead = max(candidate.expected_log_density for candidate in self.pooled)
            least = max(last.expected_log_density + _LEAST_GAIN, lead - _WITHIN_REACH)
            last = next(
                (each for each in wider if each.expected_log_density > least and _is_full(each)),
                None,
            )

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
        network = self.network
        if name == "hidden_layer_sizes" or self.is_on_a_basis:
            return True
        defaults = type(network)().get_params()
        if name not in defaults or getattr(network, name) != defaults[name]:
            return False
        if name == "prior" and network.prior_precision is not None:
            return False
        try:
            specification_of(clone(network).set_params(**_LINEAR, **{name: value}))
        except ValueError:  # it does not go with the user's other choices
            return False
        return True


def _resized(settings: Settings, factor: float) -> Settings:
    sizes = (max(int(factor * width), _FEWEST_UNITS) for width in settings["hidden_layer_sizes"])
    return settings | {"hidden_layer_sizes": tuple(sizes)}


def _is_full(candidate: Candidate) -> bool:
    model = fitted_model(best_network(candidate.best_fit.model))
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
