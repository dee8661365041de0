"""scikit-learn's contract: parameters, tags, checks of arguments, and fitted attributes."""
