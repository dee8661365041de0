"""Hold BLAS and OpenMP to one thread, safely when fits overlap in threads."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock, get_ident
from typing import Any

from threadpoolctl import ThreadpoolController

_FEWEST_WEIGHTS_FOR_THREADS = 3000

_lock = Lock()
# For each library, the count that each thread that limits it has to put back.
_to_restore: dict[str, dict[int, int]] = defaultdict(dict)


@contextmanager
def one_thread(controller: Any = None) -> Iterator[None]:
    """Limit the libraries of `controller`; by default, all that are loaded.

    Some keep one count for the whole process. A thread that finds it already lowered would
    put back that 1, so whoever leaves first hands the true count over to one that stays.
    """
    thread, libraries = get_ident(), (controller or ThreadpoolController()).lib_controllers
    with _lock:
        libraries = [each for each in libraries if thread not in _to_restore[each.filepath]]
        for library in libraries:
            _to_restore[library.filepath][thread] = library.num_threads
            _set(library, 1)
    try:
        yield
    finally:
        with _lock:
            for library in libraries:
                counts = _to_restore[library.filepath]
                count = counts.pop(thread)
                if heirs := [other for other, found in counts.items() if found == 1]:
                    counts[heirs[0]] = count
                else:
                    _set(library, count)


def _set(library: Any, count: int) -> None:
    library.set_num_threads(count)
    # From threadpoolctl 3.8, OpenBLAS would otherwise ignore every other thread from now on.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


def blas_threads_for(n_weights: int) -> AbstractContextManager[None]:
    """Keep BLAS to one thread while a small network trains.

    NumPy and SciPy each bring a pool of threads. On small matrices the two pools spin
    against each other, which can make a fit several times slower.
    """
    return one_thread(_blas()) if n_weights < _FEWEST_WEIGHTS_FOR_THREADS else nullcontext()


@cache
def _blas() -> Any:
    """Finding the libraries takes as long as a small fit; NumPy's and SciPy's are loaded by now."""
    return ThreadpoolController().select(user_api="blas")
