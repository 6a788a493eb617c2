"""Replay two builds through the same steps, and shrink what broke to the least that shows it."""

__version__ = "0.1.0"
