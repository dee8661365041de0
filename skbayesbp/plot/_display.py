"""What every display shares."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any, Self


class Display(ABC):
    """Holds the numbers of a plot, so that it can be drawn again without the model."""

    ax_: Any
    figure_: Any

    @abstractmethod
    def _draw(self, ax: Any) -> None: ...

    def plot(self, ax: Any = None) -> Self:
        """Draw the plot, and set `ax_` and `figure_`.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.

        Returns
        -------
        display : object
            This display.
        """
        if ax is None:
            try:
                _, ax = import_module("matplotlib.pyplot").subplots(layout="constrained")
            except ImportError as error:
                raise ImportError(
                    "Plots need matplotlib: pip install 'skbayesbp[plot]'."
                ) from error
        self.ax_, self.figure_ = ax, ax.figure
        self._draw(ax)
        return self


def plain(text: Any) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return str(text).replace("$", r"\$")
