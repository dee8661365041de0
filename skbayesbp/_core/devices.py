"""Where an estimator computes. PyTorch is imported only if `device` asks for it."""

import re
from importlib import import_module

import numpy as np

from skbayesbp._core.backend import Array

_TO_CPU = "To compute without it, use set_params(device='cpu'), which works on a fitted model too."


def reference_on(device: object) -> Array:
    """Return an empty float64 array on `device`."""
    if not (isinstance(device, str) and re.fullmatch(r"cpu|torch:cpu|cuda(:\d+)?", device)):
        raise ValueError(f"device must be 'cpu', 'cuda', 'cuda:N' or 'torch:cpu'; got {device!r}.")
    if device == "cpu":
        return np.zeros(0)
    try:
        torch = import_module("torch")
        import_module("array_api_compat")
    except ImportError as error:
        raise ImportError(
            f"device={device!r} needs PyTorch and array-api-compat: pip install 'skbayesbp[gpu]'. "
            + _TO_CPU
        ) from error
    place = torch.device(device.removeprefix("torch:"))
    if place.type == "cuda" and (place.index or 0) >= (count := torch.cuda.device_count()):
        raise RuntimeError(
            f"device={device!r} needs a GPU, but PyTorch {torch.__version__} sees {count}. Check "
            f"the driver, and that PyTorch was built for CUDA. {_TO_CPU}"
        )
    return torch.zeros(0, dtype=torch.float64, device=place)
