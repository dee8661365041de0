"""Bases whose terms are products of functions of single inputs."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice, product

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.layouts import InputLayout
from skbayesbp._terms.bases.features import Basis, Features, Sample, terms_layout

_MOST_TERMS = 20_000


class ProductBasis(Basis):
    """Each input is mapped onto [-1, 1] by its range in training."""

    interactions: int

    @abstractmethod
    def _functions(self, x: Floats) -> Floats:
        """Return the (n, p) functions of one input."""

    @abstractmethod
    def _labels(self) -> list[tuple[str, int]]:
        """Return each function's name, with {} for the input, and its degree."""

    @property
    def _margin(self) -> float:
        """How far the domain reaches beyond each end of the data, as a share of their range."""
        return 0.0

    def _fit(self, sample: Sample, random: np.random.RandomState) -> Features:
        sizes = (vars(self).get(name, 0) for name in ("n_frequencies", "degree", "n_intervals"))
        few_enough(((i,) for i in range(max(sizes) * sample.is_continuous.any())), self)
        is_continuous, bounds, labels = sample.is_continuous, sample.bounds, self._labels()
        domain = bounds + np.outer([-1, 1], self._margin * is_continuous * (bounds[1] - bounds[0]))
        most_degree = max(degree for _, degree in labels)
        own = [labels if flag else [("{}", min(most_degree, 1))] for flag in is_continuous]
        names = [
            label.format(name)
            for name, each in zip(sample.layout.names, own, strict=True)
            for label, _ in each
        ]
        degrees = [degree for each in own for _, degree in each]
        source = np.repeat(np.arange(len(own)), [len(each) for each in own])

        def terms() -> Iterator[tuple[int, ...]]:
            for inputs in input_sets(sample, self.interactions):
                for factors in product(*(np.flatnonzero(source == i).tolist() for i in inputs)):
                    if sum(degrees[factor] for factor in factors) <= most_degree:
                        yield factors

        chosen = few_enough(terms(), self)
        layout = product_layout(sample, chosen, names, source)
        return Products(layout, domain, is_continuous, self, padded(chosen))


def input_sets(sample: Sample, most: int) -> Iterator[tuple[int, ...]]:
    """Yield sets of inputs, but not two dummies of one column, whose product says nothing new."""
    column = sample.layout.column
    for size in range(1, min(most, len(column)) + 1):
        for inputs in combinations(range(len(column)), size):
            columns = [column[i] for i in inputs if column[i] >= 0]
            if len(set(columns)) == len(columns):
                yield inputs


def few_enough(terms: Iterable[tuple[int, ...]], basis: Basis) -> list[tuple[int, ...]]:
    listed = list(islice(terms, _MOST_TERMS + 1))
    if len(listed) > _MOST_TERMS:
        raise ValueError(
            f"basis={basis!r} has over {_MOST_TERMS} terms on these inputs. Lower its size or "
            "its interactions, or use basis='radial'."
        )
    return listed


def padded(terms: list[tuple[int, ...]]) -> Integers:
    """Return (n_terms, most factors) positions, where -1 stands for the constant 1."""
    width = max(map(len, terms))
    return np.array([term + (-1,) * (width - len(term)) for term in terms])


def multiplied(factors: list[Floats], terms: Integers) -> Floats:
    table = np.column_stack([*factors, np.ones(len(factors[0]))])
    values = table[:, terms[:, 0]]
    for positions in terms.T[1:]:
        values *= table[:, positions]
    return values


def product_layout(
    sample: Sample, terms: list[tuple[int, ...]], factor_names: list[str], source: Integers
) -> InputLayout:
    own = sample.layout
    return terms_layout(
        sample,
        [" * ".join(factor_names[factor] for factor in term) for term in terms],
        [own.block[source[term[0]]] if len(term) == 1 else "interactions" for term in terms],
        [own.column[source[term[0]]] if len(term) == 1 else -1 for term in terms],
    )


@dataclass(frozen=True)
class Products(Features):
    basis: ProductBasis
    terms: Integers

    def __call__(self, inputs: Floats) -> Floats:
        factors = [
            self.basis._functions((2 * x - low - high) / (high - low)) if is_continuous else x
            for x, low, high, is_continuous in zip(
                inputs.T, *self.domain, self.is_continuous, strict=True
            )
        ]
        return multiplied(factors, self.terms)
