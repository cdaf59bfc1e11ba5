"""Running shards on Dask workers. Dask is imported only when a cluster starts."""
