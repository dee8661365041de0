"""Ration a search's work by counting operations, so that no clock decides its result."""

from dataclasses import dataclass, replace

from skbayesbp._core.validation import check_layer_sizes
from skbayesbp._estimators.base import fitted_model
from skbayesbp._meta_estimators.candidates import Candidate
from skbayesbp._meta_estimators.wrappers import best_network, network_of
from skbayesbp._model.fitted import FittedModel
from skbayesbp._terms.networks import MLP

# Work is in rows times weights times rounds; one core does some 2e7 in a second. With this many
# weights, a round's curvature costs as much again as its descent.
_EVEN_SIZE = 700
_OVERHEAD = 6e5  # of a round, however small the table
# The allowance is in proportion to the rows within this range, and to their root beyond it.
_ALLOWANCE_PER_ROW, _FEW_ROWS, _MANY_ROWS = 2e5, 1000, 10_000
_FEWEST_ROUNDS = 15


@dataclass(frozen=True)
class Budget:
    """What the fits so far have cost, and what others would."""

    candidates: list[Candidate]  # the search's own list, which grows
    share: float = 1.0  # that may be spent of the allowance

    def affordable(self, planned: list[Candidate], n_certain: int = 0) -> list[Candidate]:
        """Take the first `n_certain` fits, and any others that stay within the allowance."""
        fits = self._fits
        n_rows = fits[0].n_distinct_rows
        n_counted = max(min(n_rows, (n_rows * _MANY_ROWS) ** 0.5), _FEW_ROWS)
        left = self.share * _ALLOWANCE_PER_ROW * n_counted
        left -= sum(fit.n_rounds * _round_work(fit, fit.posterior.network) for fit in fits)
        rounds = [fit.n_rounds for fit in fits if not fit.posterior.network.has_convex_cost]
        n_rounds = max(sum(rounds) / max(len(rounds), 1), _FEWEST_ROUNDS)
        taken: list[Candidate] = []
        for candidate in planned:
            work = n_rounds * _round_work(fits[0], _network_for(candidate, fits[0]))
            if work <= left or len(taken) < n_certain:
                taken.append(candidate)
                left -= work
        return taken

    def n_weights(self, candidate: Candidate) -> int:
        return int(_network_for(candidate, self._fits[0]).n_entries)

    @property
    def _fits(self) -> list[FittedModel]:
        models = (fitted_model(best_network(fit.model)) for c in self.candidates for fit in c.fits)
        return [model for model in models if isinstance(model, FittedModel)]


def _network_for(candidate: Candidate, fitted: FittedModel) -> MLP:
    """Return a network as large as the candidate's, given any that is fitted to the same table."""
    settings, n_rows = network_of(candidate.estimator), fitted.n_distinct_rows
    n_inputs = fitted.inputs.encoding.n_inputs_as(settings.input_encoding, n_rows)
    network, hidden = fitted.checkpoint.network, check_layer_sizes(settings.hidden_layer_sizes)
    return replace(network, sizes=(n_inputs, *hidden, network.n_outputs), kept=None)


def _round_work(fitted: FittedModel, network: MLP) -> float:
    # A level effect costs about as much as a row does.
    n_rows, size = fitted.n_distinct_rows + network.n_effects, network.n_entries
    return _OVERHEAD + float(
        n_rows * size * (1 + min(size, n_rows * network.n_outputs) / _EVEN_SIZE)
    )
