"""Densities of the weights; `skbayesbp.priors` publishes the families."""
