import os
import sys

import pytest

# SciPy reads this on import. Without it, scikit-learn skips its array API check.
os.environ["SCIPY_ARRAY_API"] = "1"
# The matrices here are small, and the tests already run side by side.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
