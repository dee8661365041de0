"""The ensemble and the search, which choose estimators, fit them and pool the results."""
