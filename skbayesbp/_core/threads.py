"""How many threads BLAS gets."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_FEWEST_WEIGHTS_FOR_THREADS = 3000


@cache
def _controller() -> Any:
    """Finding the libraries takes as long as a small fit; NumPy's and SciPy's are loaded by now."""
    return ThreadpoolController()


def blas_threads_for(n_weights: int) -> AbstractContextManager[Any]:
    """Keep BLAS to one thread while a small network trains.

    NumPy and SciPy each bring a pool of threads. On small matrices the two pools spin
    against each other, which can make a fit several times slower.
    """
    if n_weights >= _FEWEST_WEIGHTS_FOR_THREADS:
        return nullcontext()
    limit: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limit
