"""Refuse, before anything is built, a fit whose work is out of all proportion."""

from itertools import pairwise

_GPU_SPEEDUP = 50
_MOST_INNER_WEIGHTS = 1_500_000  # between hidden layers
_MOST_UNITS = 20_000  # in one layer
_MANY_OUTPUTS, _MOST_CUBIC_WORK = 200, 1e11  # the second is rows times outputs cubed


def speedup_on(reference: object) -> int:
    return _GPU_SPEEDUP if getattr(reference, "is_cuda", False) else 1


def check_layers(sizes: tuple[int, ...], reference: object) -> None:
    limit = _MOST_INNER_WEIGHTS * speedup_on(reference)
    if (n_weights := sum(a * b for a, b in pairwise(sizes))) > limit:
        raise ValueError(
            f"hidden_layer_sizes={sizes} has {n_weights:,} weights between its layers, over the "
            f"limit of {limit:,}. Use narrower layers, such as (128, 128, 128) with solver='adam', "
            "or kernel='euclidean', which is one layer of infinite width."
        )
    if (width := max(sizes, default=0)) > (limit := _MOST_UNITS * speedup_on(reference)):
        raise ValueError(
            f"hidden_layer_sizes={sizes} has a layer of {width:,} units, over the limit of "
            f"{limit:,}. Time and memory grow with the units times the columns times the rows. Use "
            "a narrower layer, or kernel='euclidean', which is one layer of infinite width."
        )


def check_outputs(n_rows: int, n_outputs: int, *, are_classes: bool) -> None:
    """Each row has a covariance between the outputs, which every fit factors."""
    if n_outputs > _MANY_OUTPUTS and n_rows * n_outputs**3 > _MOST_CUBIC_WORK:
        what, advice = "outputs", "Fit each target apart, with MultiOutputRegressor"
        if are_classes:
            what, advice = "classes", "Merge rare classes, or wrap the model in OneVsRestClassifier"
        raise ValueError(
            f"{n_rows:,} rows of {n_outputs:,} {what} are over the limit: with more than "
            f"{_MANY_OUTPUTS} {what}, the rows times their cube may be {_MOST_CUBIC_WORK:.0e} at "
            f"most. {advice}."
        )
