"""The daemon and runners. Only this package imports Dask."""
