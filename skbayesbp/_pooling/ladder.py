"""The search's own candidates: from the linear model up, for as long as size pays."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from skbayesbp._architectures import FixedBasis
from skbayesbp._pooling.candidates import Candidate, favourites, fit_candidates
from skbayesbp._pooling.comparability import check_normalized
from skbayesbp._pooling.fitting import Fitter
from skbayesbp._pooling.wrappers import best_network, layers, network_of

_STAGES = (
    [(), (4,), (8,)],
    [(16,), (8, 8)],
    [(32,), (16, 16)],
    [(64,), (32, 32)],
)
_FEWEST_ROWS_PER_UNIT = 5
_MOST_WEIGHTS = 3000
_LEAST_GAIN = 0.005  # in merit, for a stage to justify the next


def climb(estimator: Any, n_restarts: int, fitter: Fitter, seed: int) -> list[Candidate]:
    """Fit each rung once, vary the best one, and restart only the favourites."""
    *_, (prefix, network) = layers(estimator)
    candidates: list[Candidate] = []

    def try_once(settings: list[dict[str, Any]], label: str) -> None:
        named = [{prefix + name: value for name, value in each.items()} for each in settings]
        new = [Candidate.of(estimator, params) for params in named]
        fit_candidates(new, 1, fitter, seed, label)
        candidates.extend(new)

    def leader() -> Candidate:
        return max(candidates, key=lambda candidate: candidate.merit)

    check_normalized([estimator])
    if isinstance(network, FixedBasis):
        try_once(list(_bases(network)), "Bases")
        fitter.raise_if_nothing_fitted()
        return candidates

    try_once([{"hidden_layer_sizes": sizes} for sizes in _STAGES[0]], "Sizes 1")
    fitter.raise_if_nothing_fitted()
    for number, stage in enumerate(_STAGES[1:], start=2):
        before = leader()
        rungs = [sizes for sizes in stage if _suits(sizes, before)]
        try_once([{"hidden_layer_sizes": sizes} for sizes in rungs], f"Sizes {number}")
        if leader().merit < before.merit + _LEAST_GAIN:
            break

    sizes = network_of(leader().estimator).hidden_layer_sizes
    try_once([{"hidden_layer_sizes": sizes} | v for v in _variations(network, sizes)], "Variations")
    fit_candidates(favourites(candidates), n_restarts, fitter, seed, "Restarts")
    return candidates


def _suits(hidden: tuple[int, ...], fitted: Candidate) -> bool:
    member = best_network(fitted.best_fit.model)
    n_rows = member._row_counts.sum()
    network = member._checkpoint.network
    n_weights = replace(network, sizes=(network.sizes[0], *hidden, network.n_outputs)).n_weights
    return bool(sum(hidden) * _FEWEST_ROWS_PER_UNIT <= n_rows and n_weights <= _MOST_WEIGHTS)


def _bases(network: Any) -> Iterator[dict[str, str]]:
    """Try the named bases and two priors, unless the user has chosen them."""
    default = type(network)()
    bases: list[dict[str, str]] = [{}]
    if isinstance(network.basis, str) and network.basis == default.basis:
        bases = [{"basis": name} for name in ("radial", "spline", "legendre", "polynomial")]
    yield from bases
    if network.prior == default.prior and network.prior_precision is None and not network.prune:
        yield from (basis | {"prior": prior} for prior in ("ard", "smoothness") for basis in bases)


def _variations(network: Any, sizes: tuple[int, ...]) -> Iterator[dict[str, str]]:
    """Vary the prior and the units, unless the user has chosen them."""
    default = type(network)()
    priors: list[dict[str, str]] = [{}]
    if network.prior == default.prior and network.prior_precision is None:
        priors.append({"prior": "ard"})
    yield from priors[1:]
    if sizes and network.activation == default.activation:
        yield from (
            prior | {"activation": units} for units in ("tanh", "gaussian") for prior in priors
        )
