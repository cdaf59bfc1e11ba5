"""Running tasks on threads or on Dask workers. Nothing here knows of faces."""
