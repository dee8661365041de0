"""Let the members of a pool read, complete and encode a table once between them."""

import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import astuple
from functools import cached_property
from hashlib import blake2b
from typing import Any, TypeVar

Result = TypeVar("Result")

_MOST_KEPT = 2**22  # values, in any one form of the rows


class Fingerprinted:
    """For a frozen dataclass. Members that were loaded, or fitted apart, hold equal copies."""

    @cached_property
    def fingerprint(self: Any) -> bytes:
        return blake2b(pickle.dumps(astuple(self))).digest()


class SharedTable:
    """A table to predict, and what has been made of it during one call."""

    def __init__(self, X: Any = None) -> None:
        self.X = X
        self._made: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, X: Any) -> "SharedTable":
        return X if isinstance(X, cls) else cls(X)

    def once(self, key: Hashable, make: Callable[[], Result]) -> Result:
        if key not in self._made:
            self._made[key] = make()
        result: Result = self._made[key]
        return result

    def chunks(self, key: Hashable, chunks: Iterator[Result], n_values: int) -> Iterable[Result]:
        """Keep `chunks` of about `n_values` in all, unless those are too many."""
        return chunks if n_values > _MOST_KEPT else self.once(key, lambda: list(chunks))
