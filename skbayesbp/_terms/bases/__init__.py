"""Fixed basis functions; `skbayesbp.bases` publishes the families."""
