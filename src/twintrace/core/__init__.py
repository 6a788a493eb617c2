"""Timelines, spans, assertions, statistics and shrinking. No browser, process or disk."""
