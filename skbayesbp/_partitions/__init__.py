"""Tables that Dask holds in partitions. Dask is imported only when one is passed."""
