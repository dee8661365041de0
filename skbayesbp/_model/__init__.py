"""Fit a specification to a table, and predict from the fitted model. No estimator is seen here."""
