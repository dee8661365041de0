"""The search's own candidates: the linear model, kernels, and networks that err differently."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from math import ceil, inf
from typing import Any

from sklearn.base import clone, is_classifier

from skbayesbp._estimators.base import fitted_model
from skbayesbp._estimators.parameters import specification_of
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.noise import NoiseLikelihood
from skbayesbp._inputs.directions import has_directions
from skbayesbp._meta_estimators.budget import Budget
from skbayesbp._meta_estimators.candidates import (
    Candidate,
    fit_candidates,
    held_out_table,
)
from skbayesbp._meta_estimators.families import ORDINAL, REAL, Family, Settings
from skbayesbp._meta_estimators.fitting import Fitter
from skbayesbp._meta_estimators.wrappers import best_network, layers, network_of
from skbayesbp._model.fitted import FittedModel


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
_GAUSSIAN: Settings = {"inference": "laplace"}
_REAL_NOISES = ("heteroscedastic", "student_t")
_NOISE_PROBE = _network((8,), _SMOOTH, "ard")
# In order of worth. The first is fitted whatever it costs.
_REGRESSORS = [
    _network((16, 16), _SMOOTH),
    _network((16,), _SMOOTH, "ard", "piecewise"),
    _network((32,), _SMOOTH, "ard"),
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
_FEWEST_ROWS_FOR_WIDE, _MOST_ROW_PASSES, _FEWEST_PASSES = 2000, 1e6, 3
# On small tables, narrower networks predict as well, in a fraction of the time.
_ROWS_FOR_FULL_WIDTH, _FEW_WEIGHTS = 1000, 900
_FEWEST_ROWS_PER_UNIT, _FEWEST_UNITS = 5, 4
_CLEAR_LEAD = 0.05  # in evidence per row, for heavy tails to displace varying noise
_CLEAR_NATS = 3.0
_FULL = 0.8  # the share of its weights that the data determine, in a network that is too small
_GROWTH, _FEWEST_ROWS_PER_WEIGHT = 1.5, 3
_LEAST_GAIN = 0.005  # in held-out log density, for a wider network to justify the next
_WITHIN_REACH = 0.1  # of the best such density, likewise


class Ladder:
    """The candidates so far. Parameters that the user has set stay as they are."""

    def __init__(self, estimator: Any, fitter: Fitter, seed: int, family: Family = REAL) -> None:
        self.estimator, self.fitter, self.seed, self.family = estimator, fitter, seed, family
        *_, (self.prefix, asked) = layers(estimator)
        # Chains are too slow for every rung, and are kept for the best.
        self.inference, self.network = asked.inference, clone(asked).set_params(**_GAUSSIAN)
        self.is_on_a_basis = not hasattr(self.network, "hidden_layer_sizes")
        self.candidates: list[Candidate] = []
        self.budget = Budget(self.candidates)
        self.simplest: list[Candidate] = []  # those that were fitted, of each of the variants
        self.noise: Settings = {}  # what is chosen for the networks

    def for_family(self, family: Family) -> "Ladder":
        return Ladder(self.estimator, self.fitter, self.seed, family)

    def allowed(self, families: list[Family]) -> list[Family]:
        """Leave out the variants that the user's other settings rule out, such as constraints."""
        kept = []
        for family in families:
            pairs = [
                (a, b if self._allows(b) else a) for a, b in family.variants if self._allows(a)
            ]
            if pairs or not family.variants:
                kept.append(replace(family, variants=tuple(pairs)) if pairs else family)
        return kept

    @property
    def may_choose_family(self) -> bool:
        has_errors = "y_std" in self.fitter.fit_params
        return not has_errors and self._allows({"noise": "gamma", "target_transform": None})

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
        return float(self.fitted[0].best_fit.member.scores.counts.sum())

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

    def fit_simplest(self) -> None:
        shape = {} if self.is_on_a_basis else _LINEAR
        variants = [constant for constant, _ in self.family.variants] or [{}]
        new = self.fit(self.planned([shape | each for each in variants]), "Linear model")
        self.simplest += [each for each in new if each.fits]

    def probe(self) -> None:
        """Fit a small network under each noise that is enough to judge the family by."""
        if self.is_on_a_basis:
            return
        noises = [{"noise": name} for name in _REAL_NOISES]
        if self.family is not REAL:
            noises = [self._best_variant(self.simplest)[1]]
        # A known noise rules out the first, and a log target the second: the noise then stays.
        elif not all(self._may_set("noise", name) for name in _REAL_NOISES):
            noises = []
        cheap = [_LINEAR | {"prior": "ard"}] * (self.family is REAL)
        self.try_out(cheap + [_NOISE_PROBE | each for each in noises], "Small models")

    def climb(self) -> None:
        """Choose the noise within the family, and fit the rungs under it."""
        if self.is_on_a_basis:
            self.noise = self._plainest(self.simplest)
            self.fit(self.planned([each | self.noise for each in _bases(self.network)]), "Bases")
            return
        if getattr(self.network, "output", None) == "ordinal":
            is_monotone = has_directions(self.network.monotonic_cst)
            self.family = replace(ORDINAL, variants=(({}, {}),)) if is_monotone else ORDINAL
        self.probe()
        self.noise = self._real_noise() if self.family is REAL else self._variant()
        self.try_other_kinds()
        first, *others = _CLASSIFIERS if is_classifier(self.estimator) else _REGRESSORS
        self.try_out([self.to_scale(first) | self.noise], "Networks", n_certain=1)
        self.share_out_work()
        self.try_out([self.to_scale(each) | self.noise for each in others], "Networks")
        self.widen()

    def try_other_kinds(self, *, is_probe: bool = False) -> None:
        """Only held-out rows can weigh kernels and wide networks, which have no evidence.

        A probe of the family is one kernel.
        """
        model = fitted_model(best_network(self.fitted[0].best_fit.model))
        folds, encoding, n_rows = self.fitter.folds, model.inputs.encoding, model.n_distinct_rows
        if folds is None or model.inputs.groups or encoding.n_inputs > _MOST_INPUTS:
            return
        # They cannot carry a trend forward, and random folds would not show that.
        if encoding.schema.clocks and folds.splits is None:
            return
        kinds, own = [], self.family.for_kernels
        is_plain = isinstance(model.likelihood, NoiseLikelihood | Categorical)
        if own is not None and is_plain and "y_std" not in self.fitter.fit_params:
            varying = {"noise": "heteroscedastic"} if self.noise or is_probe else {}
            kinds = [each | own | varying for each in _KERNELS[: 1 if is_probe else None]]
        if n_rows >= _FEWEST_ROWS_FOR_WIDE and not is_probe:
            n_rounds = min(
                self.network.max_iter, max(ceil(_MOST_ROW_PASSES / n_rows), _FEWEST_PASSES)
            )
            kinds.append(_WIDE | self.noise | {"max_iter": n_rounds})
        kept = (
            each for each in kinds if self._allows({n: v for n, v in each.items() if n != "output"})
        )
        seen = [candidate.params for candidate in self.candidates]
        self.fit([c for c in map(self._exactly, kept) if c.params not in seen], "Other kinds")

    def share_out_work(self) -> None:
        """Spend on small networks in proportion to what the first ones add to the pool."""
        share = sum(weight for each, weight in self.weights().items() if each.log_evidence > -inf)
        self.budget = replace(self.budget, share=min(2 * share, 1.0))

    def _best_variant(self, among: list[Candidate]) -> tuple[Settings, Settings]:
        best = self._plainest(among)
        return next((pair for pair in self.family.variants if best in pair), ({}, {}))

    def _plainest(self, among: list[Candidate]) -> Settings:
        """Return the first variant, constant ones before their twins, that none clearly leads."""
        least = max(each.combined_score for each in among) - _CLEAR_NATS / self.n_rows
        good = [each for each in among if each.combined_score >= least]
        variants = chain(*zip(*self.family.variants, strict=True))
        return next((v for v in variants if any(self._has(each, v) for each in good)), {})

    def _has(self, candidate: Candidate, variant: Settings) -> bool:
        names = {name for pair in self.family.variants for each in pair for name in each}
        return all(candidate.params.get(self.prefix + name) == variant.get(name) for name in names)

    def _variant(self) -> Settings:
        """Probe each variant, and the best one's twin; return the best of all."""
        constants = [constant for constant, _ in self.family.variants]
        probes = self.try_out([_NOISE_PROBE | each for each in constants], "Small models")
        pair = self._best_variant([each for each in probes if each.fits] or self.simplest)
        self.try_out([_LINEAR | {"prior": "ard"} | pair[0], _NOISE_PROBE | pair[1]], "Small models")
        networks = [each for each in self.fitted if network_of(each.estimator).hidden_layer_sizes]
        return self._plainest(networks or self.fitted)

    def _real_noise(self) -> Settings:
        if not all(self._may_set("noise", name) for name in _REAL_NOISES):
            return {}
        by_noise = {network_of(each.estimator).noise: each for each in self.fitted}
        if by_noise.keys() >= set(_REAL_NOISES):
            heavy = by_noise["student_t"]
            rival = max(each.log_evidence for each in self.candidates if each is not heavy)
            if heavy.log_evidence > rival + _CLEAR_LEAD * self.n_rows:
                return {"noise": "student_t"}
        return {"noise": "heteroscedastic"}

    def widen(self) -> None:
        """Grow the most promising network that has run out of weights, while that pays."""
        # This has an allowance of its own, which the other networks cannot use up.
        self.budget, scores = replace(self.budget, share=2 * self.budget.share), self.scores()
        last = max(filter(_is_full, scores), key=lambda each: scores[each], default=None)
        while last is not None:
            settings = {name.removeprefix(self.prefix): v for name, v in last.params.items()}
            wider = self.try_out([_resized(settings, _GROWTH)], "Wider")
            scores = self.scores()
            least = max(scores[last] + _LEAST_GAIN, max(scores.values()) - _WITHIN_REACH)
            last = next((c for c in wider if scores.get(c, -inf) > least and _is_full(c)), None)

    def sample_the_best(self) -> None:
        """If the user has asked for chains, run them on the network that predicts best."""
        if self.inference == "laplace":
            return
        if scores := {each: s for each, s in self.scores().items() if each.log_evidence > -inf}:
            params = max(scores, key=lambda each: scores[each]).params
            params = params | {self.prefix + "inference": self.inference}
            self.fit([Candidate.of(self.estimator, params)], "Chains")

    def to_scale(self, settings: Settings) -> Settings:
        """Narrow a network for a small table, by half at most."""
        n_weights = self.budget.n_weights(self._candidate(settings))
        enough = max(_FEW_WEIGHTS, self.n_rows / 2)
        share = min(self.n_rows / _ROWS_FOR_FULL_WIDTH, enough / n_weights, 1.0)
        return _resized(settings, max(share, 0.5))

    def _candidate(self, settings: Settings) -> Candidate:
        return self._exactly({name: v for name, v in settings.items() if self._may_set(name, v)})

    def _exactly(self, settings: Settings) -> Candidate:
        settings = settings if self.inference == "laplace" else settings | _GAUSSIAN
        return Candidate.of(self.estimator, {self.prefix + n: v for n, v in settings.items()})

    def _within_rows(self, settings: Settings) -> Settings:
        n_units = max(sum(settings["hidden_layer_sizes"]), 1)
        return _resized(settings, min(1.0, self.n_rows / (_FEWEST_ROWS_PER_UNIT * n_units)))

    def _may_set(self, name: str, value: Any) -> bool:
        if name in ("hidden_layer_sizes", "output") or self.is_on_a_basis:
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
