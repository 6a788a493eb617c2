"""Tracing any program: components, rigs, runners, probes, overlays, baselines and comparisons."""
