"""Weigh fitted models, calibrate their mixture, and predict from it. It sees no estimator."""
