"""Networks map a flat weight vector to raw outputs, and know no loss."""

from skbayesbp._networks.activations import ACTIVATIONS
from skbayesbp._networks.mlp import MLP, ForwardPass

__all__ = ["ACTIVATIONS", "MLP", "ForwardPass"]
