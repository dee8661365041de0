"""The terms that add up to a model's outputs: networks, bases and kernels."""
