"""`bench` and `perf`: the paired test, for two commands and for the input latency of two builds."""
