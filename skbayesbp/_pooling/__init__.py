"""What the ensemble and the search share: fit members, weigh them, predict from the pool."""
