"""The result of a workload command as a web page."""

from twintrace.export.trace_page import write_trace_report

__all__ = ["write_trace_report"]
