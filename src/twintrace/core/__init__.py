"""Timelines and shrinking. Nothing here knows of a browser, a process or a disk."""
