"""From a user's table to the rows that a network reads: read, merge, complete and encode."""
