"""Logical conjunctions of binary inputs, and their roughness under flips of one bit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._terms.bases.features import Basis, Features, Sample
from skbayesbp._terms.bases.products import (
    few_enough,
    input_sets,
    multiplied,
    padded,
    product_layout,
)


@dataclass(frozen=True)
class Conjunctions(Basis):
    """Terms that are 1 where several binary inputs all hold, and otherwise 0.

    An input holds at the larger of its two values. One with more values holds by degrees,
    from 0 at its least in training to 1 at its greatest.

    Parameters
    ----------
    order : int, default=2
        Takes every conjunction of up to this many inputs.
    terms : list of dict, default=None
        Takes just these instead. Each maps inputs to True, or to False for a negation. An
        input is given by its position, or by its name, such as "x0" or "colour=red".

    Examples
    --------
    >>> from skbayesbp import BayesianBasisClassifier, bases
    >>> basis = bases.Conjunctions(terms=[{"smokes=True": True, "exercises=True": False}])
    >>> model = BayesianBasisClassifier(basis, prior="smoothness")
    """

    order: int = 2
    terms: Sequence[Mapping[int | str, bool]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.terms is not None and not (self.terms and all(self.terms)):
            raise ValueError("terms must be a list of dicts, and none of them may be empty.")

    def _fit(self, sample: Sample, random: np.random.RandomState) -> Features:
        names, size = sample.layout.names, len(sample.layout.names)
        position: dict[int | str, int] = {
            key: i for i, name in enumerate(names) for key in (i, name)
        }
        if self.terms is None:
            terms = few_enough(input_sets(sample, self.order), self)
        elif unknown := [key for term in self.terms for key in term if key not in position]:
            raise ValueError(f"The basis names the inputs {unknown}, but they are {names}.")
        else:  # negations follow the inputs themselves
            terms = [
                tuple(position[key] + (0 if holds else size) for key, holds in term.items())
                for term in self.terms
            ]
        literals = names + [f"not {name}" for name in names]
        layout = product_layout(sample, terms, literals, np.tile(np.arange(size), 2))
        return Literals(layout, sample.bounds, sample.is_continuous, padded(terms))


@dataclass(frozen=True)
class Literals(Features):
    terms: Integers

    def __call__(self, inputs: Floats) -> Floats:
        low, high = self.domain
        bits = (inputs - low) / np.where(high > low, high - low, np.inf)
        return multiplied([bits, 1 - bits], self.terms)

    def roughness(self) -> Floats:
        """Return half the products of two terms' changes, summed over flips; a mean over inputs."""
        size = self.domain.shape[1]
        literals = np.zeros((len(self.terms), 2 * size + 1))
        literals[np.arange(len(self.terms))[:, None], self.terms] = 1.0
        literals = literals[:, :-1]
        same, conflicts = literals @ literals.T, literals @ np.roll(literals, size, axis=1).T
        n_variables = np.add.outer(*[literals.sum(axis=1)] * 2) - same - conflicts
        return np.asarray(np.select([conflicts == 0, conflicts == 1], [same, -1]) / 2**n_variables)
