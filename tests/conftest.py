import os

# SciPy reads this on import. Without it, scikit-learn skips its array API check.
os.environ["SCIPY_ARRAY_API"] = "1"
