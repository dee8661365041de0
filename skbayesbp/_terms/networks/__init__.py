"""Networks map a flat weight vector to raw outputs, and know no loss."""

from skbayesbp._terms.networks.activations import ACTIVATIONS, layer_activation
from skbayesbp._terms.networks.forward_pass import ForwardPass
from skbayesbp._terms.networks.mlp import MLP
from skbayesbp._terms.networks.symmetry import log_equivalent_minima

__all__ = ["ACTIVATIONS", "MLP", "ForwardPass", "layer_activation", "log_equivalent_minima"]
