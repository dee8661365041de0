"""Models of the inputs, which give weighted completions of rows with gaps."""

from skbayesbp._estimators.completer import MissingValueCompleter

__all__ = ["MissingValueCompleter"]
