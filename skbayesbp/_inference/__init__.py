"""From a network, a likelihood, a prior and rows to a posterior and its evidence."""
