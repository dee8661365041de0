"""Choose a curvature that the problem's size allows, and check that a chosen one fits."""

from math import inf

from skbayesbp._core.backend import Array
from skbayesbp._core.data import row_slices
from skbayesbp._core.limits import speedup_on
from skbayesbp._core.memory import has_room, require_memory, working_memory
from skbayesbp._solvers import LAYERWISE, n_stored
from skbayesbp._solvers.row_kernel import MOST_KERNEL_VALUES
from skbayesbp._terms.networks import MLP

CURVATURES = ("auto", "gauss_newton", "exact", *LAYERWISE)
# Training holds the best round's, the latest round's and the one being built.
_COPIES = 3
_COUPLINGS = 8  # those of three curvatures, and the temporaries that build one
_DENSE_COPIES = 6  # for the exact Hessian and for pruning
# Up to this many weights the full matrix is affordable for any number of rows; beyond it, up to
# this many multiplications in a round, which is some seconds on a CPU.
_ALWAYS_FULL, _MOST_WORK = 3000, 3e11
_PLENTY_PER_WEIGHT = 10  # rows times outputs, beyond which every leverage is small
_WORK_PER_SECOND = 5e9  # of the time left, so that the factoring, which cannot stop, ends in it


def choose_curvature(
    asked: str, network: MLP, n_rows: int, *, prunes: bool, reference: Array, seconds: float = inf
) -> str:
    """Return the curvature to use; `network` has all its outputs, and the fit has `seconds`."""
    size, rank = network.n_weights, n_rows * network.n_outputs
    if asked == "auto":
        most_work = _MOST_WORK * speedup_on(reference)
        side = min(size, rank)
        is_quick = size <= _ALWAYS_FULL or size * side * max(side, n_rows) <= most_work
        is_quick &= size * side**2 <= max(seconds, 1.0) * _WORK_PER_SECOND * speedup_on(reference)
        fits = 8 * _COPIES * n_stored("gauss_newton", network.shapes, rank) <= working_memory()
        asked = "gauss_newton" if prunes or (is_quick and fits) else "kronecker"
        if not prunes and not fits and _is_too_wide(network):
            asked = "diagonal"

    what = f"curvature={asked!r} with {size:,} weights"
    smaller = (
        f for f in ("kronecker", "diagonal") if has_room(_n_floats(f, network, n_rows), reference)
    )
    advice = "Use fewer units, terms or inputs" + next(
        (f", or curvature={f!r}." for f in smaller), "."
    )
    require_memory(_n_floats(asked, network, n_rows), what, advice, reference)
    n_stored_by_effects = network.n_effects * (size * (asked == "exact") + network.n_outputs + 230)
    what = f"{network.n_effects:,} level effects"
    advice = "Merge rare levels, or drop their column."
    require_memory(n_stored_by_effects, what, advice)
    if prunes or asked == "exact":
        what = f"{'Pruning' if prunes else 'The exact Hessian of'} {size:,} weights"
        require_memory(_DENSE_COPIES * size**2, what, "Use fewer units, terms or inputs.")
    return asked


def training_form(form: str, network: MLP, n_rows: int) -> str:
    """Return the curvature that training uses, if the posterior is to have this one."""
    if not misjudges_rows(form, network, n_rows):
        return form if form in LAYERWISE else "gauss_newton"
    rank = n_rows * network.n_outputs
    if network.n_weights <= min(rank, MOST_KERNEL_VALUES):
        return "gauss_newton"
    return "row_kernel" if rank <= MOST_KERNEL_VALUES and not network.n_levels else form


def misjudges_rows(form: str, network: MLP, n_rows: int) -> bool:
    """A layerwise curvature lets each layer explain the same rows anew.

    With few rows, it then misjudges how much of their noise the weights have absorbed.
    """
    is_few = n_rows * network.n_outputs <= _PLENTY_PER_WEIGHT * network.n_weights
    return is_few and form in LAYERWISE


def _n_floats(form: str, network: MLP, n_rows: int) -> int:
    """Return the most numbers that training holds at once, besides the rows."""
    size, n_outputs, is_layerwise = network.n_weights, network.n_outputs, form in LAYERWISE
    # A chunk has a Jacobian, its projection and a copy in another layout.
    per_row = n_outputs * (n_outputs + (network.n_units if is_layerwise else size))
    in_chunk = row_slices(n_rows, network.jacobian_size(factored=is_layerwise))[0].stop
    # L-BFGS keeps some 30 vectors, and the evidence probes a weak group with 200 more.
    held = _COPIES * n_stored(form, network.shapes, n_rows * n_outputs) + 230 * size
    return held + 3 * int(in_chunk) * per_row


def can_couple_effects(form: str, network: MLP) -> bool:
    """Whether the correlations of the level effects with the layers' weights fit in memory."""
    n_floats = network.n_weights * (_COPIES * network.n_weights + _COUPLINGS * network.n_effects)
    fits = 8 * n_floats <= working_memory()
    return form == "exact" or (fits and form not in LAYERWISE)


def _is_too_wide(network: MLP) -> bool:
    """Kronecker factors are square in a layer's inputs."""
    return 8 * _COPIES * n_stored("kronecker", network.shapes, 0) > max(working_memory(), 2**28)
