"""How y is encoded and explained; `skbayesbp.likelihoods` publishes the families."""
