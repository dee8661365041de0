"""Densities of the targets; `skbayesbp.likelihoods` publishes the families."""
