"""How further outputs move a scale from row to row, for any family."""

from dataclasses import dataclass

from skbayesbp._core.backend import Array, namespace


@dataclass(frozen=True)
class Variation:
    """The log of the scale follows its output near zero, and levels off at both ends."""

    most_fall: float = 4.0
    most_rise: float = 2.0
    n_nodes: int = 3  # that predictions average over
    # The chance that a new row's scale is at least the constant one, however quiet its inputs seem.
    surprise: float = 0.0

    def __call__(self, outputs: Array) -> tuple[Array, Array]:
        """Return the change in the log of the scale, and its slope."""
        xp = namespace(outputs)
        is_fall = xp.astype(outputs < 0, outputs.dtype)
        reach = self.most_rise + (self.most_fall - self.most_rise) * is_fall
        share = xp.tanh(outputs / reach)
        return reach * share, 1 - share * share
