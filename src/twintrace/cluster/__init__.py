"""The daemon's processes and protocol, and a pool of workers on them. Only this package imports Dask."""
