"""Markdown that is fit for a pull request: `traces` for workloads, `runs` for browsers, and `writing` for both."""

from twintrace.report.markdown.traces import render, render_comparison

__all__ = ["render", "render_comparison"]
