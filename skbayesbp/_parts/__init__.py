"""What a model is composed of. No part imports another: they meet through `_core.interfaces`."""
